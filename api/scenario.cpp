#include "formats/scenario/scenario.h"

#include "api/pictures.h"
#include "api/run_options.h"
#include "base/files.h"
#include "commands/check.h"
#include "commands/compile.h"
#include "commands/drawing.h"
#include "commands/open.h"
#include "commands/replay.h"
#include "commands/shrink.h"
#include "commands/simulate.h"
#include "formats/schedule/schedule_csv.h"

namespace rehearse {
namespace {

// Only a schedule is read a second time, for timing.
Internals::ScenarioState opened(const OpenOptions& options, bool is_schedule,
                                const std::function<detail::Scenario(const detail::ReadOptions&)>& open) {
  return with_public_errors([&] {
    detail::ReadOptions read{.params = {options.params.begin(), options.params.end()},
                             .limits = limits_of(options.limits)};
    if (!options.backend.empty()) read.backend = detail::backend_named(options.backend);
    Internals::ScenarioState state{.scenario = open(read), .limits = read.limits};
    if (!is_schedule) return state;
    read.implied_transfers_are_free = true;
    state.for_timing = open(read);
    return state;
  });
}

void require_shrink_path(const std::string& path) {
  if (!path.empty()) detail::require_replaceable(path, detail::FileKind::shrunk_scenario);
}

// A result does not keep the job and the model of its first error, so this finds them again.
std::optional<detail::Shrinkage> shrunk_error(const detail::Scenario& scenario,
                                              const detail::SearchOptions& search,
                                              const detail::Limits& limits, const std::string& path,
                                              detail::Result& result) {
  if (path.empty() || result.verdict != detail::Verdict::violated) return std::nullopt;
  const detail::Example example = check(scenario, check_options_of(scenario, search, limits)).example;
  return shrink_to_file(*example.job, example.assumption.model, limits, path, result);
}

}  // namespace

Scenario Internals::scenario_of(ScenarioState state) {
  return Scenario(std::make_shared<const ScenarioState>(std::move(state)));
}

Scenario Scenario::from_file(const std::string& path, const OpenOptions& options) {
  return Internals::scenario_of(
      opened(options, detail::has_schedule_ending(path),
             [&](const detail::ReadOptions& read) { return detail::open_scenario(path, read); }));
}

Scenario Scenario::from_text(const std::string& yaml, const OpenOptions& options) {
  return Internals::scenario_of(opened(options, false, [&](const detail::ReadOptions& read) {
    return detail::read_scenario(detail::decode_text("<scenario>", yaml).source, read);
  }));
}

Scenario Scenario::from_schedule(const std::string& csv, const OpenOptions& options) {
  return Internals::scenario_of(opened(options, true, [&](const detail::ReadOptions& read) {
    return detail::read_schedule(detail::decode_text("<schedule>", csv), read);
  }));
}

Scenario::Scenario(const Graph& graph) : Scenario(Internals::scenario_of(Internals::lowered(graph))) {}

Scenario::Scenario(const TaskGraph& tasks) : Scenario(Internals::scenario_of(Internals::lowered(tasks))) {}

Result check(const Scenario& scenario, const CheckOptions& options) {
  return with_public_errors([&] {
    detail::SearchOptions search{.strict = options.strict};
    for (const std::string& model : options.assume) search.assume.push_back(detail::model_named(model));
    if (options.budget_runs > 0) search.budget.runs = options.budget_runs;
    if (options.budget_seconds > 0) search.budget.seconds = std::min(options.budget_seconds, 1e9);
    const auto& state = Internals::state_of(scenario);
    const detail::Scenario checked = with_faults(state.scenario, options.faults, options.memory_limit);
    const PicturePaths pictures{options.report, options.perfetto};
    pictures.require_writable();
    require_shrink_path(options.shrink);
    detail::CheckResult result = detail::check_scenario(
        checked, {search, options.edges, trace_options_of(options.trace), pictures.drawing()}, state.limits);
    result.shrunk = shrunk_error(checked, search, state.limits, options.shrink, result);
    pictures.write(result, "check");
    return outer(result);
  });
}

Result simulate(const Scenario& scenario, const RunOptions& options) {
  return with_public_errors([&] {
    const auto& state = Internals::state_of(scenario);
    require_valid(options);
    std::vector<Fetch> fetches;
    const PicturePaths pictures{options.report, options.perfetto};
    pictures.require_writable();
    const detail::SimulationOptions simulation{.choice = choice_of(options),
                                               .feeds = feeds_of(options),
                                               .fetches = keeping_fetches(options.fetches, fetches),
                                               .trace = trace_options_of(options.trace),
                                               .draw = pictures.drawing()};
    detail::SimResult simulated = detail::simulate_scenario(
        scenario_to_run(state, options, options.assume.empty()), simulation, state.limits);
    pictures.write(simulated, "simulate");
    Result result = outer(simulated);
    result.fetches = std::move(fetches);
    return result;
  });
}

Result replay(const std::string& trace, const ReplayOptions& options) {
  return with_public_errors([&] {
    const detail::Limits limits = limits_of(options.limits);
    const PicturePaths pictures{options.report, options.perfetto};
    pictures.require_writable();
    require_shrink_path(options.shrink);
    const detail::Trace saved = detail::read_trace(trace, limits);
    detail::ReplayResult result = detail::replay_trace(saved, limits);
    result.timeline = draw_record(saved, 0, pictures.drawing(), result);
    if (!options.shrink.empty())
      result.shrunk = shrink_to_file(*saved.job, saved.model, limits, options.shrink, result);
    pictures.write(result, "replay " + trace);
    return outer(result);
  });
}

std::string compile(const Scenario& scenario, const CompileOptions& options) {
  return with_public_errors([&] {
    return detail::compile_scenario(Internals::state_of(scenario).scenario, {.seed = options.seed},
                                    options.dot ? detail::PlanFormat::dot : detail::PlanFormat::tasks);
  });
}

}  // namespace rehearse
