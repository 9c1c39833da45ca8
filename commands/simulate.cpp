#include "commands/simulate.h"

#include "checker/check.h"
#include "checker/critical_path.h"
#include "checker/fault_costs.h"
#include "checker/order/horizon.h"
#include "checker/search/picks.h"
#include "checker/values/sample.h"
#include "commands/caching.h"
#include "commands/drawing.h"
#include "commands/host_data.h"
#include "commands/open.h"
#include "commands/sweep.h"
#include "commands/traces.h"
#include "plan/hardware.h"
#include "runtime/digest.h"
#include "sim/timing/by_time.h"
#include "sim/timing/timed_run.h"

namespace rehearse::detail {
namespace {

Scenario with_time_unit(Scenario scenario, double seconds) {
  if (seconds > 0) amend_hardware(scenario, [=](Job&, Hardware& hardware) { hardware.time_unit = seconds; });
  return scenario;
}

Timing timing_of(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed,
                 const TimedRun& timed) {
  Timing timing{.makespan = timed.makespan,
                .bubble = timed.bubble,
                .is_in_seconds = job.hardware && job.hardware->time_unit};
  if (timed.run.ending != Ending::finished) return timing;
  timing.critical_path = std::make_shared<const CriticalPath>(critical_path_of(prepared, joins, timed.times));
  add_fault_costs(job, prepared, joins, seed, timing);
  return timing;
}

// Adds the peaks, and returns the digest. It keeps no journal, since together they are as large as the run.
std::string follow_journals(const PreparedPlan& prepared, const TimedRun& timed, Timing& timing) {
  Digest digest(prepared.plan.ranks.size());
  timing.ranks.resize(prepared.plan.ranks.size());
  for_each_journal(prepared, timed.run, timed.times, [&](Rank rank, std::span<const Event> journal) {
    digest.add(rank, journal);
    timing.ranks[index(rank)] = peaks_of(prepared.plan, rank, journal);
  });
  return digest.text();
}

Journals journals_by_time(const PreparedPlan& prepared, const TimedRun& timed) {
  Journals journals(prepared.plan.ranks.size());
  for_each_journal(prepared, timed.run, timed.times, [&](Rank rank, std::span<const Event> journal) {
    journals[rank].assign(journal.begin(), journal.end());
  });
  return journals;
}

}  // namespace

Result simulate_file(const std::string& path, const JobOptions& options) {
  require_different_files(path, options.trace_path);
  return swept(options, [&](const JobOptions& own) {
    return with_plan_cache(own, [&](const JobOptions& cached) {
      ReadOptions read = with_feeds(cached);
      read.implied_transfers_are_free = own.assume.empty();
      return simulate_scenario(with_time_unit(open_scenario(path, read), own.run.time_unit_seconds), own);
    });
  });
}

Result simulate_scenario(const Scenario& scenario, const JobOptions& options) {
  const ThreadLimit limit(options.threads);
  const Assumption assumption = assumptions_of(scenario, options).front();
  const auto job = std::make_shared<const Job>(lower_with_seed(scenario, options.seed));
  require_within(job->plan, options.read.limits.tasks);
  const PreparedPlan prepared(job->plan);
  const Joins joins(prepared.pairing, assumption.model);
  const TimedRun timed = time_in_any_order(*job, prepared, joins, options.seed);
  const Run& run = timed.run;

  Result result;
  Timing timing;
  std::string digest;
  side_by_side(
      prepared.acts.size(),
      [&] { result = judge_run(*job, prepared, joins, run, assumption.gravity, options.read.limits); },
      [&] {
        timing = timing_of(*job, prepared, joins, options.seed, timed);
        digest = follow_journals(prepared, timed, timing);
      });
  result.timing = std::move(timing);
  result.digest = std::move(digest);
  if (run.ending == Ending::stuck) result.notes.emplace_back("the figures stop where the run got stuck");
  const RunOptions& data = options.run;
  std::optional<TraceInputs> inputs;
  if (job->reference.proof() == ValueProof::slices || !data.feeds.empty() || !data.tensors.empty() ||
      data.out_folder || data.on_fetches) {
    inputs = read_inputs(options);
    if (data.out_folder) make_folder(*data.out_folder);
    const Inputs values(*job, inputs->seed, inputs->given);
    const Limit& bytes = options.read.limits.tensor_bytes;
    const std::optional<Fetches> fetches = sample_numbers(*job, prepared, run, values, bytes, result);
    if (fetches) deliver(job->plan, *fetches, data);
    if (!fetches && (data.out_folder || data.on_fetches))
      throw InputError(bytes.refusal("the memory of all ranks"));
  }
  draw_simulation(*job, prepared, joins, options, result);
  if (options.saves_trace && needs_trace(result, options.trace_path)) {
    save_trace(
        {job, assumption.model, assumption.gravity, journals_by_time(prepared, timed), std::move(inputs)},
        options.trace_path, result);
  }
  return result;
}

}  // namespace rehearse::detail
