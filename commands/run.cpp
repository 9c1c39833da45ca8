#include "commands/run.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "checker/check.h"
#include "checker/order/horizon.h"
#include "checker/search/picks.h"
#include "commands/drawing.h"
#include "commands/host_data.h"
#include "commands/omissions.h"
#include "commands/open.h"
#include "commands/replay.h"
#include "commands/stored_findings.h"
#include "commands/traces.h"
#include "exec/cpu/executor.h"
#include "exec/device/executor.h"
#include "exec/supervisor/event_file.h"
#include "exec/supervisor/installation.h"
#include "exec/supervisor/watchdog.h"
#include "formats/models/lower.h"
#include "plan/fault_text.h"
#include "sim/straighten.h"

namespace rehearse::detail {
namespace {

Seconds fault_unit(const ExecutionOptions& options) {
  constexpr Seconds usual{0.01};
  return options.time_unit_seconds > 0 ? Seconds(options.time_unit_seconds) : usual;
}

void note_delays(const Plan& plan, const ExecutionOptions& options, Result& result) {
  for (const Fault& fault : plan.faults) {
    if (fault.halts()) continue;
    result.notes.push_back(fmt::format("{}, with {:g} s as the unit of time", text_of(plan, fault),
                                       fault_unit(options).count()));
  }
}

std::optional<ForcedOrder> forced_order(const Trace& trace, Rank rank) {
  if (std::ranges::all_of(trace.journals, &std::vector<Event>::empty)) return std::nullopt;
  // A killed rank must stay dead, and a call that chose not to buffer must stay held.
  const PreparedPlan prepared(trace.job->plan);
  const bool was_killed = std::ranges::any_of(trace.job->plan.faults, [&](const Fault& fault) {
    return fault.type == Fault::Type::crash && fault.rank == rank && fault.task == none<TaskId>;
  });
  const bool is_at_will =
      prepared.buffers_at_will(Joins(prepared.pairing, trace.model, trace.buffers_at_will));
  return ForcedOrder{trace.journals[rank], !was_killed && !is_at_will};
}

std::shared_ptr<Executor> executor_for(Team& team, const Trace& trace, const Inputs& inputs,
                                       std::unique_ptr<Accelerator> device, const ExecutionOptions& options,
                                       const Limits& limits) {
  const std::shared_ptr<const Plan> plan(trace.job, &trace.job->plan);
  ExecutorOptions how{trace.model,
                      Seconds(options.time_unit_seconds),
                      fault_unit(options),
                      trace.inputs.value().seed,
                      forced_order(trace, team.rank()),
                      state_of(*trace.job, team.rank())};
  const Limit& bytes = limits.tensor_bytes;
  if (device) return device_executor(plan, std::move(device), inputs, bytes, how, team);
  return cpu_executor(plan, Memory(*plan, team.rank(), inputs, bytes), std::move(how), team.session());
}

// Kernels and collectives take large temporaries again and again. Handed back to the system, each would be
// paged in anew. These are the largest bounds that glibc would come to by itself.
void keep_freed_memory() {
  constexpr int mebibyte = 1 << 20;
  mallopt(M_MMAP_THRESHOLD, 32 * mebibyte);
  mallopt(M_TRIM_THRESHOLD, 64 * mebibyte);
}

// `trace` has no events yet. Only the leader gets a file.
std::unique_ptr<EventFile> record_real_run(Team& team, const std::shared_ptr<Executor>& executor,
                                           Trace& trace, const ExecutionOptions& options) {
  trace.is_crash_log = true;
  const std::string opening = trace_bytes(trace);
  trace.is_crash_log = false;
  team.meet(hash_bytes(opening));
  auto event_file = team.leads() ? std::make_unique<EventFile>(trace.job->plan) : nullptr;
  const std::string crash_log =
      team.leads() && options.trace.is_saved ? crash_log_path(options.trace.path) : "";
  keep_freed_memory();
  execute(team, executor,
          {Seconds(options.timeout_seconds), crash_log, opening, options.trace.path.has_value()},
          [&](Rank rank, const Records& records) { event_file->add(rank, records); });
  return event_file;
}

// Whether the run is long, and nobody has asked to see its events.
bool is_long_and_unwatched(const Plan& plan, const ExecutionOptions& options) {
  constexpr std::uint64_t most_replayed_events = 100'000;
  return 2 * acts_per_step(plan) * plan.steps > most_replayed_events && !options.trace.path &&
         !is_drawn(plan, options.draw);
}

// Replaying a run takes memory for each of its events. A long one that finished with the right numbers is
// spared that: its steps all have the same dependencies, so a short simulated run shows what it would.
std::optional<RunResult> pass_long_run(const Trace& trace, const EventFile& event_file,
                                       const NumberJudge& numbers, const ExecutionOptions& options,
                                       const Limits& limits) {
  const Plan& plan = trace.job->plan;
  const bool is_whole = event_file.event_count() == 2 * acts_per_step(plan) * plan.steps;
  if (!plan.repeats || !is_whole || !is_long_and_unwatched(plan, options) || !numbers.all_agree())
    return std::nullopt;
  const Scenario again{[&](const Picker&) { return *trace.job; }};
  const CheckOptions few_steps{
      .assumptions = {{trace.model, trace.gravity}}, .limits = limits, .samples_numbers = false};
  if (check(again, few_steps).result.verdict != Verdict::proved) return std::nullopt;
  RunResult result{
      {.verdict = Verdict::passed, .checked = coverage_of(*trace.job, {trace.model}, Coverage::sampled)},
      event_file.digest()};
  numbers.report(result);
  return result;
}

RunResult judge_record(const Trace& trace, const NumberJudge& numbers, const Limits& limits) {
  const ReplayResult replayed = replay_trace(trace, limits, &numbers);
  return {replayed, replayed.digest};
}

// NCCL buffers what it likes. If this run never needed that, it is judged under the model that was asked for.
// The times stay in their places, since events trade places only within one round of polling the streams.
void settle_gpu_run(Trace& trace, Model asked) {
  const PreparedPlan prepared(trace.job->plan);
  const Model strict = asked == Model::fused_batches ? Model::unbuffered : asked;
  for (const Model model : {strict, Model::buffered}) {
    std::optional<Journals> journals = straightened(prepared, Joins(prepared.pairing, model), trace.journals);
    if (!journals) continue;
    trace.journals = std::move(*journals);
    trace.model = model;
    trace.buffers_at_will = model == Model::buffered;
    return;
  }
}

}  // namespace

Trace prepare_run(const Scenario& scenario, const RunChoice& choice, const Feeds& feeds,
                  const Limits& limits) {
  const auto [model, gravity] = assumptions_of(scenario, choice.assume).front();
  Trace trace{std::make_shared<const Job>(lower_with_seed(scenario, choice.seed)), model, gravity};
  trace.journals = Journals(trace.job->plan.ranks.size());
  require_within(trace.job->plan, limits.tasks);
  if (const Limit& bytes = limits.tensor_bytes;
      trace.job->reference.graph() && !model::variables_fit(*trace.job->reference.graph(), bytes))
    throw InputError(bytes.refusal("the sum of the weights"));
  trace.inputs = TraceInputs{choice.seed, read_feeds(feeds, limits)};
  return trace;
}

Trace prepare_forced_run(const std::string& trace_path, const Limits& limits) {
  Trace trace = read_trace(trace_path, limits);
  replay_trace(trace, limits);  // Refuses an order that the rules do not allow.
  if (!trace.inputs) trace.inputs.emplace();
  return trace;
}

std::uint32_t processes_for(const Trace& trace, const std::string& path, const Limit& processes) {
  const std::size_t ranks = trace.job->plan.ranks.size();
  if (ranks > processes.most) {
    throw InputError(fmt::format("{}: {}", path, processes.refusal("a run of " + counted(ranks, "rank"))));
  }
  return static_cast<std::uint32_t>(ranks);
}

std::optional<RunResult> run_on_team(Team& team, Trace trace, const std::string& path,
                                     const ExecutionOptions& options, const Limits& limits) {
  const Plan& plan = trace.job->plan;
  if (plan.ranks.size() != team.size()) {
    throw InputError(fmt::format("{}: it is for {}, but was started as {}", path,
                                 counted(plan.ranks.size(), "rank"),
                                 counted(team.size(), "process", "processes")));
  }
  if (team.leads()) prepare_delivery(plan, options.fetches);
  if (trace.model == Model::first_use) trace.model = Model::unbuffered;
  const Inputs inputs(*trace.job, trace.inputs->seed, trace.inputs->given);
  std::unique_ptr<Accelerator> gpu = options.device == Device::cuda ? open_accelerator() : nullptr;
  const std::string gpu_name = gpu ? gpu->name() : "";
  const std::shared_ptr<Executor> executor =
      executor_for(team, trace, inputs, std::move(gpu), options, limits);
  if (!is_long_and_unwatched(plan, options)) executor->measure_times();
  const Model asked = trace.model;
  if (!gpu_name.empty()) std::tie(trace.model, trace.buffers_at_will) = std::pair(Model::buffered, true);
  trace.journals = Journals(team.size());
  trace.times.reset();
  const std::unique_ptr<EventFile> event_file = record_real_run(team, executor, trace, options);
  if (!team.leads()) return std::nullopt;
  malloc_trim(0);  // The checks run on other threads, which would not reuse what the run has freed.

  NumberJudge numbers(*trace.job, inputs, limits.tensor_bytes);
  for (std::uint32_t step = 0; step < plan.steps; ++step) {
    const Fetches fetches = event_file->take_fetches(step);
    numbers.add(fetches);
    deliver(plan, fetches, options.fetches);
  }
  const bool has_ended = event_file->event_count() == 2 * acts_per_step(plan) * plan.steps;
  if (has_ended) {
    for (const Rank rank : plan.ranks.ids()) numbers.add_state(rank, event_file->state_of(rank));
  }
  std::optional<RunResult> passed = pass_long_run(trace, *event_file, numbers, options, limits);
  if (!passed) std::tie(trace.journals, trace.times) = std::pair(event_file->journals(), event_file->times());
  if (!passed && !gpu_name.empty()) settle_gpu_run(trace, asked);
  RunResult result = passed ? std::move(*passed) : judge_record(trace, numbers, limits);
  if (has_ended) result.seconds = event_file->seconds();
  if (!gpu_name.empty()) result.notes.push_back("rank 0 ran on " + gpu_name);
  std::ranges::copy(executor->notes(), std::back_inserter(result.notes));
  if (result.verdict == Verdict::inconclusive && !has_ended && result.gaps.empty()) {
    result.notes.push_back(fmt::format("no task started or finished for {:g} s; allow more with --timeout",
                                       options.timeout_seconds));
  }
  if (has_traffic(plan, Traffic::first_use)) result.remarks.emplace_back(remarks::ConnectedFirst{});
  note_delays(plan, options, result);
  note_omissions(*trace.job, result);
  result.timeline = draw_record(trace, trace.inputs->seed, options.draw, result);
  if (needs_trace(result, options.trace))
    result.trace_path = save_trace(trace, options.trace.path, result.notes);
  return result;
}

}  // namespace rehearse::detail
