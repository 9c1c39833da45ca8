#include "commands/replay.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "checker/check.h"
#include "checker/describer.h"
#include "checker/order/history.h"
#include "checker/order/horizon.h"
#include "checker/values/sample.h"
#include "report/explain/words.h"
#include "sim/straighten.h"

namespace rehearse::detail {
namespace {

std::string why_cut_short(const History& history) {
  for (const ActId act : history.acts.ids()) {
    const bool is_running = history.happened(start_of(act)) && !history.happened(finish_of(act));
    if (is_running && std::holds_alternative<Compute>(history.acts.task(act).work)) {
      return fmt::format("{} was still running when the run was stopped",
                         text_of(Describer(history.prepared).mention(act)));
    }
  }
  return "the record stops although work could still go on";
}

}  // namespace

Trace read_trace(const std::string& path, const Limits& limits) {
  // A trace holds a whole plan and any tensors that were fed, so it can be far larger than a scenario.
  Trace trace = decode_trace(path, read_file(path, limits.tensor_bytes));
  require_within(trace.job->plan, limits.tasks);
  // Only the file of a run on GPUs that was killed can need this.
  if (trace.buffers_at_will) {
    const PreparedPlan prepared(trace.job->plan);
    trace.journals =
        straightened(prepared, Joins(prepared.pairing, trace.model), trace.journals).value_or(trace.journals);
  }
  return trace;
}

ReplayResult replay_trace(const Trace& trace, const Limits& limits, const NumberJudge* real_numbers) {
  const PreparedPlan prepared(trace.job->plan);
  const Joins joins(prepared.pairing, trace.model, trace.buffers_at_will);
  const Run run = replay(prepared, joins, trace.journals);
  ReplayResult result{judge_run(*trace.job, prepared, joins, run, trace.gravity, limits),
                      digest_of(journals_of(prepared, run))};
  if (real_numbers) {
    real_numbers->report(result);
  } else if (trace.inputs) {
    const Inputs inputs(*trace.job, trace.inputs->seed, trace.inputs->given);
    sample_numbers(*trace.job, prepared, run, inputs, limits.tensor_bytes, result);
  }
  const bool is_explained = std::ranges::count(result.findings, Kind::hang, &Finding::kind) > 0;
  if (run.ending == Ending::cut_short && !is_explained)
    result.notes.push_back(why_cut_short(History(prepared, joins, run)));
  return result;
}

}  // namespace rehearse::detail
