#include <fmt/core.h>

#include "api/caller_lines.h"
#include "base/files.h"
#include "base/text.h"
#include "formats/scenario/program/program.h"
#include "plan/actor_builder.h"
#include "plan/validate.h"

namespace rehearse {

// A builder gives its plan only once, so the calls are kept and made anew for each scenario.
struct TaskGraph::State {
  explicit State(std::source_location where) : lines(where) {}

  detail::ActorId actor_of(const Task& task) const {
    if (task.owner_.get() != this) throw detail::InputError("this task belongs to another task graph");
    return detail::ActorId{task.position_};
  }

  void edge(detail::EdgeKind kind, const Task& from, const std::optional<Task>& to,
            const EdgeOptions& options, std::source_location where) {
    lines.at(where, [&](detail::Location location) {
      detail::ActorBuilder::EdgeRequest request{
          .kind = kind,
          .from = actor_of(from),
          .to = to ? actor_of(*to) : detail::none<detail::ActorId>,
          .depth = options.depth ? count_of(*options.depth, "depth", 0) : detail::unbounded,
          .location = location};
      calls.emplace_back([request, name = options.name](detail::ActorBuilder& actors) {
        auto named = request;
        if (!name.empty()) named.name = name;
        actors.edge(named);
      });
    });
  }

  CallerLines lines;
  detail::Setting setting;
  std::uint32_t steps = 1;
  std::shared_ptr<const detail::ReferenceProgram> reference;
  std::vector<std::function<void(detail::ActorBuilder&)>> calls;
  std::uint32_t task_count = 0;
};

TaskGraph::TaskGraph(const TaskGraphOptions& options, std::source_location where)
    : state_(std::make_shared<State>(where)) {
  state_->lines.at(where, [&](detail::Location) {
    detail::Setting& setting = state_->setting;
    setting = {.rank_count = rank_count_of(options.ranks),
               .backend = detail::backend_named(options.backend),
               .variables = {{"world", {std::int64_t{options.ranks}}}}};
    state_->steps = count_of(options.steps, "steps");
    if (options.reference.empty()) return;
    const detail::SharedSource source = detail::decode_text("<reference>", options.reference).source;
    const auto script = detail::script::parse_script({source, source->text()}, setting.limits);
    state_->reference =
        std::make_shared<const detail::ReferenceProgram>(detail::lower_reference(*script, setting));
  });
}

TaskGraph::TaskGraph(TaskGraph&&) noexcept = default;
TaskGraph& TaskGraph::operator=(TaskGraph&&) noexcept = default;
TaskGraph::~TaskGraph() = default;

Task TaskGraph::task(const std::string& name, int rank, const TaskOptions& options,
                     std::source_location where) {
  state_->lines.at(where, [&](detail::Location location) {
    if (options.cost && !(*options.cost >= 0 && *options.cost <= 1e15))
      throw detail::InputError(fmt::format("`cost` must be from 0 to 1e15, not {}", *options.cost));
    const detail::ActorBuilder::TaskRequest request{.rank = rank_of(rank, state_->setting.rank_count),
                                                    .role = same_in<detail::Role>(options.role),
                                                    .acts = count_of(options.acts, "acts"),
                                                    .cost = options.cost,
                                                    .location = location};
    state_->calls.emplace_back([request, name, lane = options.lane](detail::ActorBuilder& actors) {
      auto named = request;
      named.name = name;
      if (!lane.empty()) named.lane = actors.lane_named(request.rank, lane);
      actors.task(named);
    });
  });
  return {state_, state_->task_count++};
}

void TaskGraph::data(const Task& from, const Task& to, const EdgeOptions& options,
                     std::source_location where) {
  state_->edge(detail::EdgeKind::data, from, to, options, where);
}

void TaskGraph::control(const Task& from, const Task& to, const EdgeOptions& options,
                        std::source_location where) {
  state_->edge(detail::EdgeKind::control, from, to, options, where);
}

void TaskGraph::queue(const Task& from, const std::optional<Task>& to, const EdgeOptions& options,
                      std::source_location where) {
  state_->edge(detail::EdgeKind::queue, from, to, options, where);
}

detail::Scenario Internals::lowered(const TaskGraph& tasks) {
  const TaskGraph::State& state = *tasks.state_;
  const detail::Setting& setting = state.setting;
  try {
    detail::PlanBuilder plan(setting.backend, detail::Arithmetic::modular, setting.rank_count,
                             setting.limits);
    detail::ActorBuilder actors(plan, plan.source(state.lines.first_file()), setting.limits);
    for (const auto& make : state.calls) make(actors);
    std::move(actors).finish();
    const auto job = std::make_shared<detail::Job>(
        detail::Job{std::move(plan).finish(), detail::Reference(state.reference)});
    job->plan.steps = state.steps;
    job->plan.repeats = true;
    state.lines.restore(job->plan);
    if (const detail::Limit& limit = setting.limits.tasks;
        acts_per_step(job->plan) * state.steps > limit.most)
      throw detail::InputError(limit.refusal("a run of " + detail::counted(state.steps, "step")));
    detail::validate(*job);
    return {[job](const detail::Picker&) { return *job; }, setting.backend};
  } catch (const detail::InputError& error) {
    throw InputError(state.lines.restored(error).what());
  }
}

}  // namespace rehearse
