#pragma once

#include <functional>
#include <memory>

#include "exec/executor.h"
#include "exec/team.h"

namespace rehearse::detail {

// Gets each rank's records in order, while the run goes on. Only the leader's is called.
using RecordSink = std::function<void(Rank, Records)>;

// Runs the executors of all ranks until they have all ended, or until nothing has moved on any of them for
// `timeout`. Every rank must call it. Each stops by itself and no event is recorded before those that it
// needs, so the records always form a run that could have happened.
void execute(Team& team, const std::shared_ptr<Executor>& executor, Seconds timeout, const RecordSink& sink);

}  // namespace rehearse::detail
