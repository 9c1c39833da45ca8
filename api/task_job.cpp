// What a task graph starts from, and the job that it becomes.

#include <fmt/core.h>

#include "api/logical_graph.h"
#include "api/task_graph.h"
#include "base/files.h"
#include "base/text.h"
#include "formats/scenario/program/program.h"
#include "formats/scenario/tasks/tasks.h"
#include "formats/scenario/tasks/words.h"
#include "plan/validate.h"
#include "runtime/access.h"

namespace rehearse {
namespace {

detail::Reference reference_of(const TaskGraphOptions& options, const detail::Setting& setting) {
  const std::shared_ptr<const detail::Graph> graph =
      options.graph ? Internals::state_of(*options.graph).graph : nullptr;
  if (graph && (options.ranks != options.graph->ranks() || options.steps != options.graph->steps()))
    throw detail::InputError("`ranks` and `steps` must be those of the `graph`");
  const bool is_spelt_out = !options.reference_kernels.empty();
  if (!options.reference.empty() && (graph || is_spelt_out))
    throw detail::InputError("`reference` cannot go with `graph` or `reference_kernels`");
  const std::string& text = is_spelt_out ? options.reference_kernels : options.reference;
  if (text.empty()) return detail::Reference(nullptr, graph);

  const detail::SharedSource source = detail::decode_text("<reference>", text).source;
  const auto script = detail::script::parse_script({source, source->text()}, setting.limits);
  const auto named_graph = graph ? std::make_unique<detail::NamedGraph>(detail::NamedGraph{*graph}) : nullptr;
  return detail::Reference(std::make_shared<const detail::ReferenceProgram>(
                               is_spelt_out ? read_reference_kernels(*script, setting, named_graph.get())
                                            : detail::lower_reference(*script, setting)),
                           graph);
}

// "; the task is `F`, which reads `x` (f32[2]) and writes `y` (f32[3])"
std::string what_is_at(const detail::Plan& plan, detail::SiteId site) {
  const detail::Site& at = plan.sites[site];
  if (at.variable != detail::none<detail::NameId>)
    return "; the buffer is " + detail::ticked(plan.names[at.variable]);
  for (const detail::Rank rank : plan.ranks.ids()) {
    const detail::RankPlan& own = plan.ranks[rank];
    const auto task = std::ranges::find(own.tasks, site, &detail::Task::site);
    if (task == own.tasks.end()) continue;
    std::vector<std::string> uses;
    for_each_operand(own, *task, [&](const detail::Access& access) {
      const detail::NameId name = plan.sites[own.buffers[access.buffer].site].variable;
      if (name == detail::none<detail::NameId>) return;
      uses.push_back(fmt::format("{} {} ({})", access.use == detail::Use::read ? "reads" : "writes",
                                 detail::ticked(plan.names[name]),
                                 text_of(plan.type_of(rank, access.buffer))));
    });
    return fmt::format("; the task is {}{}", detail::ticked(plan.names[at.label]),
                       uses.empty() ? "" : ", which " + detail::listed(uses));
  }
  return "";
}

// An error names only a place, and all that a loop makes has the same one. So this gives every site a line of
// its own, and asks again.
std::string culprit_in(detail::Job job) {
  const auto numbered = std::make_shared<const detail::Source>("", "");
  const detail::SourceId source = job.plan.sources.add(numbered);
  for (const detail::SiteId site : job.plan.sites.ids()) {
    job.plan.sites[site].source = source;
    job.plan.sites[site].location.line = index(site);
  }
  try {
    detail::validate(job);
  } catch (const detail::InputError& error) {
    if (error.place().source == numbered)
      return what_is_at(job.plan, detail::SiteId{error.place().location.line});
  }
  return "";
}

void validate_built(const detail::Job& job, const detail::Limit& limit) {
  if (std::max<std::uint64_t>(acts_per_step(job.plan), 1) * job.plan.steps > limit.most)
    throw detail::InputError(limit.refusal("a run of " + detail::counted(job.plan.steps, "step")));
  detail::tasks::check_repetition(job.plan);
  try {
    detail::validate(job);
  } catch (const detail::InputError& error) {
    throw detail::InputError(error.place(), error.cause() + culprit_in(job));
  }
}

TaskGraphOptions options_for(const planning::LogicalGraph& graph) {
  return {.ranks = graph.ranks(),
          .steps = graph.steps(),
          .backend = graph.backend(),
          .graph = graph,
          .client = graph.client()};
}

}  // namespace

TaskGraph::TaskGraph(const TaskGraphOptions& options, const Where& where)
    : state_(std::make_unique<State>(
          State{options.graph ? Internals::state_of(*options.graph).lines : CallerLines(where)})) {
  state_->lines.at(where, [&](detail::Location location) {
    const detail::Limits limits =
        limits_of(options.limits,
                  options.graph ? Internals::state_of(options.graph->scenario()).limits : detail::Limits{});
    state_->made_at = location;
    state_->setting = {.rank_count = rank_count_of(options.ranks, limits),
                       .backend = detail::backend_named(options.backend),
                       .variables = {{"world", {std::int64_t{options.ranks}}}},
                       .limits = limits,
                       .is_connected = options.connected};
    detail::Job& blank = state_->blank;
    blank = {.plan = {.steps = count_of(options.steps, "steps"), .repeats = options.repeats},
             .reference = reference_of(options, state_->setting),
             .client = named<detail::Client>(detail::tasks::client_names, options.client, "client")};
    for (const std::string& omission : options.omissions)
      blank.omissions.push_back(detail::printable(omission));
    if (!options.repeats && (options.steps > 1 || blank.reference.proof() == detail::ValueProof::slices))
      throw detail::InputError("a plan of several steps, or of a `graph`, cannot go with `repeats = false`");
  });
}

TaskGraph::TaskGraph(const planning::LogicalGraph& graph, const Where& where)
    : TaskGraph(options_for(graph), where) {}

TaskGraph::TaskGraph(TaskGraph&&) noexcept = default;
TaskGraph& TaskGraph::operator=(TaskGraph&&) noexcept = default;
TaskGraph::~TaskGraph() = default;

Internals::ScenarioState Internals::lowered(const TaskGraph& tasks) {
  const TaskGraph::State& state = *tasks.state_;
  const detail::Setting& setting = state.setting;
  const auto job = std::make_shared<detail::Job>(state.blank);
  detail::Location current = state.made_at;
  try {
    PlanInMaking making{
        {setting, setting.rank_count, state.lines.first_file(),
         job->reference.graph() ? detail::Arithmetic::floating : detail::Arithmetic::modular}};
    for (const auto& [name, members, backend] : setting.groups)
      making.groups[name] = making.builder.plan.group(name, members, backend);
    for (const auto& [location, make] : state.calls) {
      current = location;
      make(making);
    }
    current = state.made_at;
    job->plan = std::move(making.builder).finish();
    job->plan.steps = state.blank.plan.steps;
    job->plan.repeats = state.blank.plan.repeats;
    job->findings = std::move(making.findings);
    for (const detail::Finding& finding : job->findings) job->checked_by_reader.insert(finding.kind);
    validate_built(*job, setting.limits.tasks);
  } catch (const detail::InputError& error) {
    throw InputError(state.lines.restored(error, current).what());
  }
  state.lines.restore(job->plan);
  return {.scenario = {.lower = [job](const detail::Picker&) { return *job; },
                       .backend = setting.strictest_backend(),
                       .is_connected = setting.is_connected},
          .limits = setting.limits};
}

}  // namespace rehearse
