#pragma once

#include <memory>
#include <span>
#include <string>

#include "commands/program/layers.h"
#include "commands/program/run_folder.h"
#include "commands/program/streams.h"
#include "commands/program_run.h"
#include "exec/supervisor/kept_process.h"

namespace rehearse::detail {

// Writes all that the ranks need into the folder, and returns their encoded `waiter::Orders`, which name no
// streams yet.
std::string prepare_ranks(const RunFolder& folder, const std::string& program,
                          std::span<const std::string> command, const Layer& layer,
                          const CaptureOptions& capture, const ProgramRun& run);

// The ranks that this process has started. They end with it.
class StartedRanks {
 public:
  // All of a run's, through the layer's `mpirun`.
  StartedRanks(const RunFolder& folder, std::string_view orders, const Layer& layer, bool is_silent);
  // One, which takes this process's place in the user's own job.
  StartedRanks(const RunFolder& folder, std::string_view orders, std::uint32_t rank, bool is_silent);

  // Returns whether they can still be running.
  bool wait(Seconds duration);
  // Kills them, and returns the end of what they have printed.
  std::string stop();
  // What `mpirun` has said, as the end of a sentence.
  std::string launchers_words() const;

 private:
  std::string leave_orders(std::string_view orders, std::optional<std::uint32_t> rank) const;

  RunFolder folder_;
  RankStreams streams_;
  KeptProcess process_;
};

}  // namespace rehearse::detail
