#include "formats/scenario/scenario.h"

#include "api/run_options.h"
#include "base/files.h"
#include "commands/check.h"
#include "commands/compile.h"
#include "commands/open.h"
#include "commands/replay.h"
#include "commands/simulate.h"

namespace rehearse {
namespace {

detail::ReadOptions read_options_of(const OpenOptions& options) {
  detail::ReadOptions read{.params = {options.params.begin(), options.params.end()}};
  if (!options.backend.empty()) read.backend = detail::backend_named(options.backend);
  return read;
}

}  // namespace

Scenario Scenario::from_file(const std::string& path, const OpenOptions& options) {
  return with_public_errors([&] {
    detail::ReadOptions read = read_options_of(options);
    State state{.scenario = detail::open_scenario(path, read)};
    read.implied_transfers_are_free = true;
    if (detail::has_schedule_ending(path)) state.for_timing = detail::open_scenario(path, read);
    return Scenario(std::make_shared<const State>(std::move(state)));
  });
}

Scenario Scenario::from_text(const std::string& yaml, const OpenOptions& options) {
  return with_public_errors([&] {
    const detail::SharedSource source = detail::decode_text("<scenario>", yaml).source;
    return Scenario(
        std::make_shared<const State>(State{detail::read_scenario(source, read_options_of(options))}));
  });
}

Scenario::Scenario(const Graph& graph)
    : state_(std::make_shared<const State>(State{Internals::lowered(graph)})) {}

Scenario::Scenario(const TaskGraph& tasks)
    : state_(std::make_shared<const State>(State{Internals::lowered(tasks)})) {}

Result check(const Scenario& scenario, const CheckOptions& options) {
  return with_public_errors([&] {
    detail::SearchOptions search{.strict = options.strict};
    for (const std::string& model : options.assume) search.assume.push_back(detail::model_named(model));
    if (options.budget_runs > 0) search.budget.runs = options.budget_runs;
    if (options.budget_seconds > 0) search.budget.seconds = std::min(options.budget_seconds, 1e9);
    return outer(detail::check_scenario(Internals::state_of(scenario).scenario,
                                        {search, options.edges, trace_options_of(options.trace)}));
  });
}

Result simulate(const Scenario& scenario, const RunOptions& options) {
  return with_public_errors([&] {
    const auto& state = Internals::state_of(scenario);
    const detail::Scenario& timed =
        state.for_timing && options.assume.empty() ? *state.for_timing : state.scenario;
    require_valid(options);
    std::vector<Fetch> fetches;
    const detail::SimulationOptions simulation{.choice = choice_of(options),
                                               .feeds = feeds_of(options),
                                               .fetches = keeping_fetches(options.fetches, fetches),
                                               .trace = trace_options_of(options.trace)};
    Result result = outer(detail::simulate_scenario(requiring_fetches(timed, options.fetches), simulation));
    result.fetches = std::move(fetches);
    return result;
  });
}

Result replay(const std::string& trace) {
  return with_public_errors([&] { return outer(detail::replay_trace(detail::read_trace(trace, {}), {})); });
}

std::string compile(const Scenario& scenario, const CompileOptions& options) {
  return with_public_errors([&] {
    return detail::compile_scenario(Internals::state_of(scenario).scenario, {.seed = options.seed},
                                    options.dot ? detail::PlanFormat::dot : detail::PlanFormat::tasks);
  });
}

}  // namespace rehearse
