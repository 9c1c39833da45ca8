#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "commands/program/run_folder.h"
#include "exec/clock.h"

// Under `mpirun rehearse capture PROGRAM`, each `rehearse` starts one rank of the first run. The program
// needs MPI for itself, so they speak through files: rank 0 writes `start`, `stop` and `leave`, and the
// others answer with `.here`, `.stopped` and `.left`. All stay to the end, since `mpirun` may kill the job
// when one goes.
namespace rehearse::detail {

struct OuterPlace {
  std::uint32_t rank = 0;
  std::uint32_t ranks = 1;
};

// Nothing unless `mpirun` or `srun` has started this process.
std::optional<OuterPlace> outer_place();

// Rank 0's side.
class OuterJob {
 public:
  // Makes the folder. Throws `MachineError`.
  explicit OuterJob(std::uint32_t ranks);
  OuterJob(const OuterJob&) = delete;
  OuterJob& operator=(const OuterJob&) = delete;
  ~OuterJob();

  const RunFolder& folder() const { return folder_; }
  // How long it may take until a file shows what another rank has written.
  static Seconds lag();
  // A job can run a program only once.
  bool is_used() const { return is_used_; }

  // Throws if a rank does not come, or has another command.
  void start(std::span<const std::string> command, std::string_view orders, Seconds timeout);
  void stop();
  // All ranks exit with this status. Call it once the result is printed.
  void leave(int status);

 private:
  // Returns those that have not answered in time.
  std::vector<Rank> await(std::string_view answer, Seconds patience) const;

  RunFolder folder_;
  bool is_used_ = false;
};

// Every other rank's side. Returns the exit status that rank 0 gives it.
int serve_outer_job(OuterPlace place, std::span<const std::string> command, Seconds timeout);

}  // namespace rehearse::detail
