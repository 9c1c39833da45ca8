// Generated graphs, and what a planner's plan for one must satisfy.

#include <fmt/core.h>

#include "api/graph_writer.h"
#include "api/logical_graph.h"
#include "api/recipes.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "checker/search/picks.h"
#include "formats/scenario/scenario.h"
#include "formats/scenario/tasks/words.h"
#include "formats/scenario/tasks/write_parts.h"

namespace rehearse::planning {
namespace {

void require_valid_range(const GraphRange& range) {
  require_between(range.least_ranks, "least_ranks", 1, most_generated_ranks);
  require_between(range.most_ranks, "most_ranks", range.least_ranks, most_generated_ranks);
  require_between(range.most_operators, "most_operators", 0, 100);
  require_between(range.most_length, "most_length", 1, 100);
  require_between(range.most_steps, "most_steps", 1, 100);
  require_between(range.most_microbatches, "most_microbatches", 1, 100);
  if (range.dtypes.empty() || range.backends.empty() || range.clients.empty())
    throw InputError("`dtypes`, `backends` and `clients` each need an entry");
  if (range.operators.size() > 256) throw InputError("`operators` can have at most 256 entries");
  for (const std::string& backend : range.backends) detail::backend_named(backend);
  for (const std::string& client : range.clients)
    named<detail::Client>(detail::tasks::client_names, client, "client");
  for (const DType dtype : range.dtypes) {
    if (!is_real(same_in<detail::DType>(dtype)))
      throw InputError("`dtypes` can have only f32, f64, bf16 and f16");
    for (const std::string& name : range.operators) {
      if (can_write_call(name, dtype)) continue;
      throw InputError(fmt::format(
          "{} cannot be generated, since it does not take {} matrices of one shape without attributes",
          detail::ticked(name), name_of(same_in<detail::DType>(dtype))));
    }
  }
}

// All that a graph computes, without where it was written.
std::string meaning_of(const detail::Graph& graph) {
  std::string text = fmt::format("{} {}\n", graph.steps, graph.microbatches);
  detail::tasks::write_reference_graph({text, "graph"}, graph);
  return text;
}

// Any other plan could be proved, and yet say nothing of this graph.
bool is_plan_of(const Scenario& plan, const LogicalGraph& graph) {
  const detail::Job job =
      with_public_errors([&] { return detail::lower_with_seed(Internals::state_of(plan).scenario, 0); });
  const auto& wanted = Internals::state_of(graph).graph;
  const auto& reference = job.reference.graph();
  return reference && (reference == wanted || meaning_of(*reference) == meaning_of(*wanted)) &&
         std::ssize(job.plan.ranks) == graph.ranks() &&
         detail::tasks::client_names[index(job.client)] == graph.client();
}

std::optional<std::string> fault_of_plan(const Scenario& plan, const LogicalGraph& graph,
                                         const CheckOptions& options) {
  if (!is_plan_of(plan, graph)) return "it is not a plan for this graph; start it as `TaskGraph(graph)`\n";
  // Shrinking tries right plans after the smallest wrong one, and they must not replace its files.
  CheckOptions quiet = options;
  quiet.trace = quiet.shrink = quiet.report = quiet.perfetto = "";
  const bool has_files = !(options.trace + options.shrink + options.report + options.perfetto).empty();
  if (const Result result = check(plan, quiet); result != Verdict::proved)
    return has_files ? check(plan, options).text : result.text;
  RunOptions once{.assume = options.assume.empty() ? "" : options.assume.front()};
  if (simulate(plan, once) != Verdict::violated) return std::nullopt;
  std::tie(once.trace, once.report, once.perfetto) =
      std::tie(options.trace, options.report, options.perfetto);
  return simulate(plan, once).text;
}

// Only the planner's own errors are its fault. One in the options goes to the caller.
std::optional<std::string> first_fault(const LogicalGraph& graph, const Planner& planner,
                                       const CheckOptions& options) {
  std::optional<Scenario> plan;
  try {
    plan = planner(graph);
  } catch (const std::exception& error) {
    return fmt::format("error: {}\n", error.what());
  }
  return fault_of_plan(*plan, graph, options);
}

}  // namespace

Generated<LogicalGraph> generate_graph(const GraphRange& range, std::uint64_t seed) {
  with_public_errors([&] { require_valid_range(range); });
  seed = range.seed.value_or(seed);
  // Even the smallest size allows a few operators. The first step is an input.
  const std::uint64_t most = range.most_operators;
  const std::uint64_t allowed = std::min(most, 3 + most * (seed % 100) / 99);
  const std::uint64_t steps = 1 + allowed - detail::mix(seed, 1) % (1 + allowed / 2);
  const auto text = [seed, kept = std::make_shared<const GraphRange>(range)](const detail::Recipe& recipe) {
    return fmt::format("# From seed {}.\n{}", seed, graph_text(*kept, recipe));
  };
  return generated_from<LogicalGraph>(random_recipe(seed, steps), text, [=](const detail::Recipe& recipe) {
    const auto source = std::make_shared<const detail::Source>("<generated>", text(recipe));
    return Internals::graph_of(Internals::scenario_of({.scenario = detail::read_scenario(source, {})}), seed);
  });
}

std::optional<std::string> fault_in_plan(const LogicalGraph& graph, const Planner& planner,
                                         const CheckOptions& options) {
  const std::optional<std::string> fault = first_fault(graph, planner, options);
  if (!fault) return std::nullopt;
  const std::string seed =
      graph.seed()
          ? fmt::format("seed: {0} (to start from it again, give the range `.seed = {0}`)\n", *graph.seed())
          : "";
  return fmt::format("the planner's plan is not right\n\n{}{}", *fault, seed);
}

}  // namespace rehearse::planning
