#pragma once

#include <functional>
#include <memory>

#include "exec/executor.h"
#include "exec/supervisor/team.h"

namespace rehearse::detail {

// Gets each rank's records in order, while the run goes on. Only the leader's is called.
using RecordSink = std::function<void(Rank, Records)>;

struct Watch {
  Seconds timeout;
  // The leader's says where the ranks keep a crash log while they run, if anywhere. It begins with `trace`.
  std::string crash_log_path;
  std::string_view trace;
  bool keeps_crash_log = false;  // For a trace to replace, which then has the mode of the user's file.
};

// Runs the executors of all ranks until they have all ended, or until nothing has moved on any of them for
// the time-out. Every rank must call it. Each stops by itself and no event is recorded before those that it
// needs, so the records always form a run that could have happened.
void execute(Team& team, const std::shared_ptr<Executor>& executor, const Watch& watch,
             const RecordSink& sink);

}  // namespace rehearse::detail
