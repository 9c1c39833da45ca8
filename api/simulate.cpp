#include "api/simulate.h"

#include "api/caching.h"
#include "api/drawing.h"
#include "api/host_data.h"
#include "api/open.h"
#include "api/sweep.h"
#include "api/traces.h"
#include "checker/check.h"
#include "checker/fault_costs.h"
#include "checker/horizon.h"
#include "checker/picks.h"
#include "checker/sample.h"
#include "sim/timed_scheduler.h"

namespace rehearse::detail {

Result simulate_file(const std::string& path, const JobOptions& options) {
  require_different_files(path, options.trace_path);
  return swept(options, [&](const JobOptions& own) {
    return with_plan_cache(own, [&](const JobOptions& cached) {
      ReadOptions read = with_feeds(cached);
      read.implied_transfers_are_free = own.assume.empty();
      return simulate_scenario(open_scenario(path, read), own);
    });
  });
}

Result simulate_scenario(const Scenario& scenario, const JobOptions& options) {
  const auto [model, gravity] = assumptions_of(scenario, options).front();
  const auto job = std::make_shared<const Job>(lower_with_seed(scenario, options.seed));
  require_within(job->plan, options.read.limits.tasks);
  const Cluster cluster(job->plan);
  const Joins joins(cluster.pairing, model);
  TimedScheduler clock(*job, cluster, joins, options.seed);
  const Run run = simulate(cluster, joins, clock);

  Result result = judge_run(*job, cluster, joins, run, gravity, options.read.limits);
  Journals journals = journals_of(cluster, run);
  result.digest = digest_of(journals);
  result.timing = {clock.now(), clock.bubble()};
  for (const Rank rank : journals.ids())
    result.timing->ranks.push_back(peaks_of(job->plan, rank, journals[rank]));
  if (run.ending == Ending::finished) add_fault_costs(cluster, joins, options.seed, *result.timing);
  if (run.ending == Ending::stuck) result.notes.emplace_back("the figures stop where the run got stuck");
  const RunOptions& data = options.run;
  std::optional<TraceInputs> inputs;
  if (is_compiled(*job) || !data.feeds.empty() || !data.tensors.empty() || data.out_folder ||
      data.on_fetches) {
    inputs = read_inputs(options);
    if (data.out_folder) make_folder(*data.out_folder);
    const Inputs values(*job, inputs->seed, inputs->given);
    const Limit& bytes = options.read.limits.tensor_bytes;
    const std::optional<Fetches> fetches = sample_numbers(*job, cluster, run, values, bytes, result);
    if (fetches) deliver(job->plan, *fetches, data);
    if (!fetches && (data.out_folder || data.on_fetches))
      throw InputError(bytes.refusal("the memory of all ranks"));
  }
  draw_simulation(*job, cluster, joins, options, result);
  if (options.saves_trace && needs_trace(result, options.trace_path))
    save_trace({job, model, gravity, std::move(journals), std::move(inputs)}, options.trace_path, result);
  return result;
}

}  // namespace rehearse::detail
