#pragma once

#include <functional>

#include "commands/program/run_folder.h"
#include "commands/program_run.h"
#include "exec/clock.h"

namespace rehearse::detail {

struct WatchOptions {
  Seconds timeout{60};
  Seconds lag{0};  // How long it may take until a rank's files show what it has done.
  StuckTest is_stuck;
  // Lets this long pass. Returns whether the ranks can still be running.
  std::function<bool(Seconds)> wait;
};

// Why a run is over, and how its ranks stood then.
struct RunEnd {
  enum class Cause : std::uint8_t {
    exited,
    stuck,
    cut_short,  // A rank has failed or filled its log, and others went on.
    timed_out,
    interrupted,
    refused,
    launcher_ended,
  };

  Cause cause = Cause::exited;
  RunFolder::View view;
  std::shared_ptr<std::stringstream> stuck_log;  // The one that `is_stuck` has said yes to.
};

// Returns when the run is over or must be ended. Signals must have been put off.
RunEnd watch_ranks(const RunFolder& folder, const WatchOptions& options);

}  // namespace rehearse::detail
