#include "api/replay.h"

#include "base/files.h"
#include "checker/check.h"

namespace rehearse::detail {

Result replay_file(const std::string& path, const Limits& limits) {
  // A trace holds a whole plan and any tensors that were fed, so it can be far larger than a scenario.
  return replay_trace(decode_trace(path, read_file(path, limits.tensor_bytes)), limits);
}

Result replay_trace(const Trace& trace, const Limits& limits) {
  const Cluster cluster(trace.job->plan);
  const Joins joins(cluster.pairing, trace.model);
  const Run run = replay(cluster, joins, trace.journals);
  Result result = judge_run(*trace.job, cluster, joins, run, trace.gravity, limits);
  result.digest = digest_of(journals_of(cluster, run));
  if (run.ending == Ending::cut_short)
    result.notes.emplace_back("the record stops although work could still go on");
  return result;
}

}  // namespace rehearse::detail
