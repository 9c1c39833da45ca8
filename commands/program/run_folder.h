#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "record/log/records.h"

namespace rehearse::detail {

// What can be seen of a rank from outside.
struct RankSighting {
  bool has_started = false;
  bool has_called = false;
  bool is_blocked = false;
  bool is_asleep = false;  // It is blocked, and some of its threads wait for each other.
  bool has_logged_end = false;
  bool is_held = false;  // It has failed, and waits for a debugger.
  bool is_log_full = false;
  bool has_exited = false;
  std::string failure;  // The signal or the status, if it has exited with one.
  std::int32_t process = 0;
  std::uint64_t progress = 0;

  bool has_failed() const { return is_held || !failure.empty(); }
  bool is_running() const { return !has_logged_end && !has_exited; }
  bool operator==(const RankSighting&) const = default;
};

// The files through which a run's ranks and their launcher speak (record/process/status.h). The folder is
// listed and each file opened afresh, since only that shows what another machine has written to it.
class RunFolder {
 public:
  RunFolder(std::string path, std::uint32_t ranks) : path_(std::move(path)), ranks_(ranks) {}

  const std::string& path() const { return path_; }
  std::uint32_t ranks() const { return ranks_; }
  // As in "3.part".
  static std::string name_of(std::uint32_t rank, std::string_view ending);

  // Empty if the folder is not there.
  std::set<std::string> names() const;
  // Empty if the file is not there.
  std::string read(std::string_view name) const;
  // The file appears whole. Throws `MachineError`.
  void write(std::string_view name, std::string_view bytes) const;

  struct View {
    std::vector<RankSighting> ranks;
    std::optional<std::string> refusal;
  };
  View look() const;
  // The log in which those that still ran have ended so. Where that is `gave_up`, one that waited is `stuck`.
  std::shared_ptr<std::stringstream> log(std::span<const RankSighting> ranks, call_log::End::How how,
                                         std::string_view detail = {}) const;

 private:
  RankSighting state_of(std::uint32_t rank, const std::set<std::string>& present) const;

  std::string path_;
  std::uint32_t ranks_;
};

}  // namespace rehearse::detail
