#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace rehearse::detail {

// How ranks tell `launch_ranks` that they are alive, and what the job's exit status is. `mpirun` cannot carry
// the status: it takes any but 0 for a crash, and exits 1 for its own failures too.
//
// The file has its full size from the start, so that a disk that fills up later loses nothing.
class StatusFile {
 public:
  static constexpr const char* variable = "REHEARSE_STATUS_FILE";  // Gives the ranks its path.

  struct Contents {
    std::uint8_t heartbeats = 0;  // 0 until the ranks have started. From then on it keeps changing.
    std::optional<int> status;

    bool operator==(const Contents&) const = default;
  };

  // Throws `MachineError`.
  static StatusFile make(std::string path);
  // For a rank. There is none under the user's own launcher.
  static std::optional<StatusFile> of_launcher();

  const std::string& path() const { return path_; }
  Contents read() const;
  void write_heartbeat() const;
  void write_status(int status) const;

 private:
  explicit StatusFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace rehearse::detail
