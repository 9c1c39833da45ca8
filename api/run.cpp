#include "api/run.h"

#include <fmt/core.h>

#include "api/host_data.h"
#include "api/open.h"
#include "api/replay.h"
#include "api/traces.h"
#include "base/hash.h"
#include "base/text.h"
#include "checker/check.h"
#include "checker/horizon.h"
#include "checker/picks.h"
#include "exec/spool.h"
#include "exec/watchdog.h"
#include "plan/fault_text.h"

namespace rehearse::detail {
namespace {

// Every rank makes the same trace, picks included.
Trace prepare(const std::string& path, const JobOptions& options) {
  require_different_files(path, options.trace_path);
  return prepare_run(open_scenario(path, options.read), options);
}

Seconds fault_unit(const RunOptions& options) {
  constexpr Seconds usual{0.01};
  return options.time_unit_seconds > 0 ? Seconds(options.time_unit_seconds) : usual;
}

void note_delays(const Plan& plan, const RunOptions& options, Result& result) {
  for (const Fault& fault : plan.faults) {
    if (fault.halts()) continue;
    result.notes.push_back(fmt::format("{}, with {:g} s as the unit of time", text_of(plan, fault),
                                       fault_unit(options).count()));
  }
}

std::shared_ptr<Executor> executor_for(Team& team, const Trace& trace, const Inputs& inputs,
                                       const JobOptions& options) {
  const std::shared_ptr<const Plan> plan(trace.job, &trace.job->plan);
  Memory memory(*plan, team.rank(), inputs, options.read.limits.tensor_bytes);
  const ExecutorOptions how{trace.model, Seconds(options.run.time_unit_seconds), fault_unit(options.run),
                            options.seed};
  return std::make_shared<Executor>(plan, std::move(memory), how, team.mail());
}

// Replaying a run takes memory for each of its events. A long one that finished with the right numbers is
// spared that: its steps all have the same dependencies, so a short simulated run shows what it would.
std::optional<Result> pass_long_run(const Trace& trace, const Spool& spool, const NumberJudge& numbers,
                                    const JobOptions& options) {
  constexpr std::uint64_t most_replayed_events = 100'000;
  const Plan& plan = trace.job->plan;
  const bool is_long_and_whole = spool.event_count() > most_replayed_events &&
                                 spool.event_count() == 2 * acts_per_step(plan) * plan.steps;
  if (!plan.repeats || !is_long_and_whole || !numbers.all_agree() || options.trace_path) return std::nullopt;
  const Scenario again{[&](const Picker&) { return *trace.job; }};
  const CheckOptions few_steps{
      .assumptions = {{trace.model, trace.gravity}}, .limits = options.read.limits, .samples_numbers = false};
  if (check(again, few_steps).result.verdict != Verdict::proved) return std::nullopt;
  Result result{.verdict = Verdict::passed,
                .checked = coverage_of(*trace.job, {trace.model}, Coverage::sampled),
                .digest = spool.digest()};
  numbers.report(result);
  note_delays(plan, options.run, result);
  return result;
}

}  // namespace

Trace prepare_run(const Scenario& scenario, const JobOptions& options) {
  const auto [model, gravity] = assumptions_of(scenario, options).front();
  Trace trace{std::make_shared<const Job>(lower_with_seed(scenario, options.seed)), model, gravity};
  trace.journals = Journals(trace.job->plan.ranks.size());
  require_within(trace.job->plan, options.read.limits.tasks);
  trace.inputs = read_inputs(options);
  if (options.run.device == Device::cuda)
    throw MachineError("this build has no CUDA back end; use --device cpu");
  return trace;
}

std::uint32_t processes_for(const std::string& path, const JobOptions& options) {
  const Trace trace = prepare(path, options);
  const std::size_t ranks = trace.job->plan.ranks.size();
  if (ranks > options.run.processes.most) {
    throw InputError(
        fmt::format("{}: {}", path, options.run.processes.refusal("a run of " + counted(ranks, "rank"))));
  }
  return static_cast<std::uint32_t>(ranks);
}

std::optional<Result> run_file(Team& team, const std::string& path, const JobOptions& options) {
  Trace trace = prepare(path, options);
  const Plan& plan = trace.job->plan;
  if (plan.ranks.size() != team.size()) {
    throw InputError(fmt::format("{}: it is for {}, but was started as {}", path,
                                 counted(plan.ranks.size(), "rank"),
                                 counted(team.size(), "process", "processes")));
  }
  return run_prepared(team, std::move(trace), options);
}

std::optional<Result> run_prepared(Team& team, Trace trace, const JobOptions& options) {
  const Plan& plan = trace.job->plan;
  if (team.leads() && options.run.out_folder) make_folder(*options.run.out_folder);
  const Inputs inputs(*trace.job, trace.inputs->seed, trace.inputs->given);
  const std::shared_ptr<Executor> executor = executor_for(team, trace, inputs, options);
  team.meet(hash_bytes(encode_trace(trace)));

  std::optional<Spool> spool;
  if (team.leads()) spool.emplace(plan);
  execute(team, executor, Seconds(options.run.timeout_seconds),
          [&](Rank rank, const Records& records) { spool->add(rank, records); });
  if (!team.leads()) return std::nullopt;

  NumberJudge numbers(*trace.job, inputs, options.read.limits.tensor_bytes);
  for (std::uint32_t step = 0; step < plan.steps; ++step) {
    const Fetches fetches = spool->take_fetches(step);
    numbers.add(fetches);
    deliver(plan, fetches, options.run);
  }
  if (std::optional<Result> passed = pass_long_run(trace, *spool, numbers, options)) return passed;
  trace.journals = spool->journals();
  // The ranks have done this much, so their record is judged whatever the limit.
  Limits limits = options.read.limits;
  limits.tasks.most = limits.tasks.ceiling;
  Result result = replay_trace(trace, limits, &numbers);
  if (result.verdict == Verdict::inconclusive) {
    result.notes.push_back(fmt::format("no task started or finished for {:g} s; allow more with --timeout",
                                       options.run.timeout_seconds));
  }
  note_delays(plan, options.run, result);
  if (needs_trace(result, options.trace_path)) save_trace(trace, options.trace_path, result);
  return result;
}

}  // namespace rehearse::detail
