#include "plan/compiler/compile.h"

#include <array>

#include "base/error.h"
#include "graph/check_graph.h"
#include "plan/compiler/passes.h"
#include "plan/validate.h"

namespace rehearse::detail {
namespace {

using namespace compiler;

std::vector<Turn> turns_of(const Stages& stages, const Graph& graph, const CompileOptions& options) {
  if (stages.owners.size() * graph.microbatches > options.limits.tasks.most)
    throw InputError({options.source}, options.limits.tasks.refusal("the schedule"));
  const auto* const schedule = std::get_if<Schedule>(&options.schedule);
  if (!schedule) return named_turns(std::get<NamedSchedule>(options.schedule), stages, graph.microbatches);
  // A job needs a plan, even if it only reports that its schedule is faulty.
  if (std::ranges::count(schedule_findings(*schedule), Severity::error, &Finding::severity) > 0)
    return named_turns(NamedSchedule::one_f_one_b, stages, graph.microbatches);
  return fitted_turns(*schedule, stages, graph);
}

}  // namespace

std::span<const std::string_view> schedule_names() {
  static constexpr std::array<std::string_view, 4> names{"gpipe", "1f1b", "interleaved", "zero-bubble"};
  return names;
}

Job compile(Graph graph, CompileOptions options) {
  if (options.execution == Execution::eager && options.client != Client::single)
    throw InputError("eager execution needs a single client; with several, the graph is always compiled");
  if (options.rank_count == 0) throw InputError("a job needs at least one rank");
  if (options.rank_count > options.limits.ranks.most)
    throw InputError(options.limits.ranks.refusal("the job"));
  check_graph(graph, options.rank_count);
  if (!options.source) options.source = std::make_shared<const Source>("graph", "");

  const Table<NodeId, bool> needed = needed_nodes(graph);
  const Stages stages = assign_stages(graph, needed);
  Draft draft(graph, options);
  lower_nodes(draft, needed, stages, infer_layouts(graph, needed));
  if (options.execution == Execution::compiled) {
    put_weight_gradients_behind_calls(draft);
    overlap_calls(draft);
  }
  order_updates(draft);
  if (options.execution == Execution::eager) dispatch_one_by_one(draft);

  const Timelines timelines = order_acts(draft, turns_of(stages, graph, options));
  guard_buffers(draft, timelines);
  mark_activations(draft);
  add_ticks(draft);

  Plan plan = std::move(draft.plan).finish();
  return job_of_plan(std::move(plan), std::move(graph), options);
}

Job job_of_plan(Plan plan, Graph graph, const CompileOptions& options) {
  const auto* const schedule = std::get_if<Schedule>(&options.schedule);
  Job job{.plan = std::move(plan), .client = options.client};
  if (schedule) {
    job.findings = schedule_findings(*schedule);
    job.checked_by_reader = {Kind::invalid_schedule};
  }
  job.plan.steps = graph.steps;
  job.plan.repeats = true;
  job.reference = Reference(nullptr, std::make_shared<const Graph>(std::move(graph)));
  validate(job);
  return job;
}

}  // namespace rehearse::detail
