#include "checker/symmetry/unroll.h"

#include <algorithm>
#include <map>

#include "checker/symmetry/lone_rank.h"
#include "runtime/access.h"
#include "sim/predecessors.h"

namespace rehearse::detail::symmetry {
namespace {

// A type for each size and date of what calls carry.
class DatedTypes {
 public:
  explicit DatedTypes(const Plan& plan) : plan_(plan) {}

  TypeId of(const Buffer& buffer, const Task& call, std::uint32_t act) {
    const auto [entry, is_new] =
        ids_.try_emplace({buffer.type, buffer.rate, values_of(buffer, call, act).first});
    return is_new ? entry->second = types.add(plan_.types[buffer.type]) : entry->second;
  }

  Table<TypeId, TensorType> types;

 private:
  const Plan& plan_;
  std::map<std::tuple<TypeId, std::uint32_t, std::uint32_t>, TypeId> ids_;
};

class Unroller {
 public:
  Unroller(const PreparedPlan& lone, DatedTypes& dated)
      : lone_(lone),
        outline_(lone.plan.ranks[Rank{0}]),
        dated_(dated),
        tasks_(lone.acts.size(), none<TaskId>) {
    for (const Lane& lane : outline_.lanes) made_.lanes.add({lane.kind});
    // Kernels that share a lane in no fixed order only hold each other up for a while, so each can have its
    // own.
    for (const Task& task : outline_.tasks) {
      const bool is_ordered = task.lane != none<LaneId> && outline_.lanes[task.lane].is_ordered();
      lanes_.add(is_ordered ? task.lane : made_.lanes.add({LaneKind::stream}));
    }
  }

  RankPlan unroll(const Run& alone) && {
    for (const Moment moment : alone.order) {
      if (phase_of(moment) == Phase::start) add(act_of(moment));
    }
    return std::move(made_);
  }

 private:
  void add(ActId id) {
    const Act act = lone_.acts[id];
    const Task& task = outline_.tasks[act.task];
    const TaskId made = tasks_[id] = made_.tasks.add(
        {.work = work_of(task, act.number), .lane = lanes_[act.task], .detached = task.detached});
    made_.lanes[lanes_[act.task]].order.push_back(made);
    if (task.detached && act.number > 0) made_.edges.add({tasks_[ActId{index(id) - 1}], made});
    for_each_token(lone_, act, [&](Moment cause, const Dependency&) {
      made_.edges.add({tasks_[act_of(cause)], made});
    });
  }

  Work work_of(const Task& task, std::uint32_t act) {
    const auto dated = [&](BufferId buffer) {
      return buffer == none<BufferId> ? buffer
                                      : made_.buffers.add({dated_.of(outline_.buffers[buffer], task, act)});
    };
    Work work = task.work;
    if (auto* collective = std::get_if<Collective>(&work))
      collective->input = collective->output = dated(collective->input);
    if (auto* exchange = std::get_if<Exchange>(&work)) {
      const auto first = static_cast<std::uint32_t>(made_.messages.size());
      for (const Message& message : outline_.messages_of(*exchange))
        made_.messages.emplace_back(message).buffer = dated(message.buffer);
      exchange->messages.first = first;
    }
    return work;
  }

  const PreparedPlan& lone_;
  const RankPlan& outline_;
  DatedTypes& dated_;
  Table<ActId, TaskId> tasks_;
  Table<TaskId, LaneId> lanes_;
  RankPlan made_;
};

}  // namespace

std::optional<FoldedJob> unrolled(const Plan& plan, std::vector<Cohort> outlines) {
  constexpr std::size_t most_lanes = 256;  // A run of classes goes through them all whenever it is woken.
  DatedTypes dated(plan);
  Plan lone{.steps = plan.steps, .repeats = plan.repeats};
  for (Cohort& cohort : outlines) {
    put_alone(lone, plan, cohort);
    const PreparedPlan prepared(lone);
    const Run alone = run_alone(prepared);
    // The order of a program's tasks is that in which its host issues them, so it must stay.
    if (prepared.calls_compete || alone.ending != Ending::finished ||
        (!plan.repeats && !std::ranges::is_sorted(alone.order)))
      return std::nullopt;
    cohort.plan = Unroller(prepared, dated).unroll(alone);
    if (cohort.plan.lanes.size() > most_lanes) return std::nullopt;
  }
  return FoldedJob{.job = {.plan = {.ranks = Table<Rank, RankPlan>(plan.ranks.size()),
                                    .types = std::move(dated.types),
                                    .groups = plan.groups}},
                   .cohorts = std::move(outlines)};
}

}  // namespace rehearse::detail::symmetry
