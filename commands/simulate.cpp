#include "commands/simulate.h"

#include "base/activity.h"
#include "checker/check.h"
#include "checker/costs/breakdown.h"
#include "checker/critical_path.h"
#include "checker/fault_costs.h"
#include "checker/order/horizon.h"
#include "checker/search/picks.h"
#include "checker/symmetry/by_classes.h"
#include "checker/values/sample.h"
#include "commands/caching.h"
#include "commands/drawing.h"
#include "commands/folding.h"
#include "commands/host_data.h"
#include "commands/omissions.h"
#include "commands/open.h"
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
  timing.breakdown = breakdown_of(job, prepared, timed);
  add_fault_costs(job, prepared, joins, seed, timing);
  return timing;
}

// Adds the peaks, and returns the digest. It keeps no journal, since together they are as large as the run.
std::string follow_journals(const PreparedPlan& prepared, const TimedRun& timed, Timing& timing) {
  Digest digest(prepared.plan.ranks.size());
  timing.ranks.resize(prepared.plan.ranks.size());
  for_each_journal(prepared, timed.run, timed.times, [&](Rank rank, std::span<const Event> journal) {
    digest.add(rank, journal);
    const Plan& plan = prepared.plan;
    // The allocations of a recorded allocator are its segments, so only its own readings tell what it holds.
    const std::uint64_t read = plan.recording ? plan.recording->ranks[rank].peaks.allocated : 0;
    timing.ranks[index(rank)] = read > 0 ? Peaks{.bytes = read} : peaks_of(plan, rank, journal);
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

constexpr std::string_view stuck_note = "the figures stop where the run got stuck";

bool needs_numbers(const SimulationOptions& options) {
  return !options.feeds.files.empty() || !options.feeds.tensors.empty() || options.fetches.are_wanted();
}

SimResult simulate_in_full(const Scenario& scenario, const SimulationOptions& options, Assumption assumption,
                           const Limits& limits) {
  const std::uint64_t seed = options.choice.seed;
  const auto job = std::make_shared<const Job>(lower_with_seed(scenario, seed));
  require_within(job->plan, limits.tasks);
  const Feeds& feeds = options.feeds;
  std::optional<TraceInputs> inputs;
  if (job->reference.proof() == ValueProof::slices || needs_numbers(options))
    inputs = TraceInputs{seed, read_feeds(feeds, limits)};
  prepare_delivery(job->plan, options.fetches);
  note_activity("simulating");
  const PreparedPlan prepared(job->plan);
  const Joins joins(prepared.pairing, assumption.model);
  const TimedRun timed = time_in_any_order(*job, prepared, joins, seed);
  const Run& run = timed.run;

  note_activity("judging the run");
  Result judged;
  Timing timing;
  std::string digest;
  side_by_side(
      prepared.acts.size(),
      [&] { judged = judge_run(*job, prepared, joins, run, assumption.gravity, limits); },
      [&] {
        timing = timing_of(*job, prepared, joins, seed, timed);
        digest = follow_journals(prepared, timed, timing);
      });
  SimResult result{std::move(judged), std::move(timing), std::move(digest)};
  if (run.ending == Ending::stuck) result.notes.emplace_back(stuck_note);
  note_omissions(*job, result);
  if (inputs) {
    const Inputs values(*job, inputs->seed, inputs->given);
    const Limit& bytes = limits.tensor_bytes;
    const std::optional<Fetches> fetches = sample_numbers(*job, prepared, run, values, bytes, result);
    if (fetches) deliver(job->plan, *fetches, options.fetches);
    if (!fetches && options.fetches.are_wanted()) throw InputError(bytes.refusal("the memory of all ranks"));
  }
  result.timeline = draw_simulation(*job, prepared, joins, seed, options.draw, result);
  if (needs_trace(result, options.trace)) {
    result.trace_path = save_trace(
        {job, assumption.model, assumption.gravity, journals_by_time(prepared, timed), std::move(inputs)},
        options.trace.path, result.notes);
  }
  return result;
}

// A trace or a picture needs the job in full. The run stays that of the classes, so that its digest does too.
void add_files(const Scenario& scenario, const SimulationOptions& options, Assumption assumption,
               Journals journals, SimResult& result) {
  const auto job = std::make_shared<const Job>(lower_with_seed(scenario, options.choice.seed));
  const PreparedPlan prepared(job->plan);
  result.timeline = draw_simulation(*job, prepared, Joins(prepared.pairing, assumption.model),
                                    options.choice.seed, options.draw, result);
  if (needs_trace(result, options.trace))
    result.trace_path = save_trace({job, assumption.model, assumption.gravity, std::move(journals)},
                                   options.trace.path, result.notes);
}

// Nothing if the job is to be simulated in full.
std::optional<SimResult> simulate_folded(const Scenario& scenario, Folding& folding,
                                         const SimulationOptions& options, Assumption assumption,
                                         const Limits& limits) {
  const FoldedJob& folded = *folding.job();
  const bool has_files = options.trace.path || task_count(folded) <= options.draw.most_acts;
  OrObstacle<ClassSimulation> made = Obstacle{Obstacle::Why::needs_every_task};
  if (!needs_numbers(options) && (!has_files || folding.fits_the_limits()))
    made = simulate_by_classes(folded, {.assumptions = {assumption}, .limits = limits}, options.choice.seed,
                               has_files);
  if (const auto* obstacle = std::get_if<Obstacle>(&made)) {
    folding.give_up(*obstacle);
    return std::nullopt;
  }
  auto& [judged, timing, digest, journals] = std::get<ClassSimulation>(made);
  if (!folding.settles_for(judged) || (has_files && !judged.findings.empty())) return std::nullopt;
  SimResult result{std::move(judged), std::move(timing), std::move(digest)};
  if (result.checked.classes->stuck > 0) result.notes.emplace_back(stuck_note);
  if (result.checked.classes->classes == 0)
    result.notes.emplace_back("no run was timed, since some calls do not pair");
  note_omissions(folded.job, result);
  if (has_files) add_files(scenario, options, assumption, std::move(journals), result);
  return result;
}

}  // namespace

SimResult simulate_file(const std::string& path, const SimulateFileOptions& options) {
  ReadOptions timed = with_feeds(options.read, options.simulation.feeds);
  timed.implied_transfers_are_free = options.simulation.choice.assume.empty();
  SimulationOptions own = options.simulation;
  return swept<SimResult>(options.sweeps, timed, [&](const ReadOptions& read, bool has_failed) {
    if (has_failed) own.trace.is_saved = false;
    PlanCache cache(options.graph_file);
    const Scenario scenario = open_scenario(path, using_cache(read, cache));
    SimResult result =
        simulate_scenario(with_time_unit(scenario, options.time_unit_seconds), own, read.limits);
    result.is_plan_cache_hit = finish_cache(cache, result.notes);
    return result;
  });
}

SimResult simulate_scenario(const Scenario& scenario, const SimulationOptions& options,
                            const Limits& limits) {
  const ThreadLimit limit(options.threads);
  const Assumption assumption = assumptions_of(scenario, options.choice.assume).front();
  Folding folding(scenario, limits);
  std::optional<SimResult> result;
  if (folding.job()) result = simulate_folded(scenario, folding, options, assumption, limits);
  if (!result) folding.in_full([&] { result = simulate_in_full(scenario, options, assumption, limits); });
  return std::move(result).value();
}

}  // namespace rehearse::detail
