#include "runtime/wiring.h"

#include <algorithm>

namespace rehearse::detail {
namespace {

Lists<TaskId, PackedDependency> dependencies_by(const RankPlan& plan, TaskId Dependency::*key) {
  if (plan.edges.size() > PackedDependency::most_edges) throw InputError("a rank has more than 2**30 edges");
  return {plan.tasks.size(), [&](const auto& add) {
            const auto add_one = [&](const PackedDependency& packed) {
              const TaskId task = packed.unpacked(plan.edges.items.data()).*key;
              if (task != none<TaskId>) add(task, packed);
            };
            for (const EdgeId id : plan.edges.ids()) {
              const Edge& edge = plan.edges[id];
              const bool is_one_to_one =
                  edge.kind == EdgeKind::queue || plan.tasks[edge.from].acts == plan.tasks[edge.to].acts;
              if (edge.kind != EdgeKind::queue) add_one({index(id), false, is_one_to_one});
              if (edge.depth != unbounded) add_one({index(id), true, is_one_to_one});
            }
          }};
}

Lists<LaneId, TaskId> rivals_by_lane(const RankPlan& plan) {
  if (std::ranges::all_of(plan.lanes, &Lane::is_ordered)) return {};
  return {plan.lanes.size(), [&](const auto& add) {
            for (const TaskId task : plan.tasks.ids()) {
              const LaneId lane = plan.tasks[task].lane;
              if (lane != none<LaneId> && !plan.lanes[lane].is_ordered()) add(lane, task);
            }
          }};
}

}  // namespace

Wiring::Wiring(const Plan& plan, Rank rank)
    : whole_(&plan),
      rank_(rank),
      plan_(&plan.ranks[rank]),
      edges_(plan_->edges.items.data()),
      steps_(plan.steps),
      needs_(dependencies_by(*plan_, &Dependency::waiter)),
      dependants_(dependencies_by(*plan_, &Dependency::giver)),
      rivals_(rivals_by_lane(*plan_)) {
  for (const Fault& fault : plan.faults) {
    if (fault.rank == rank && fault.halts()) halts_.push_back(fault);
  }
}

bool Wiring::is_contested(LaneId lane) const {
  return rivals_[lane].size() > 1 && std::ranges::any_of(rivals_[lane], [&](TaskId task) {
           return plan_->tasks[task].is_call() && !plan_->tasks[task].detached;
         });
}

std::uint64_t Wiring::acts_needed_across_rates(const Dependency& dependency, std::uint32_t number) const {
  const std::uint32_t giver_acts = plan_->tasks[dependency.giver].acts;
  const std::uint32_t waiter_acts = plan_->tasks[dependency.waiter].acts;
  const std::uint32_t tokens_per_step = std::min(giver_acts, waiter_acts);
  const std::uint64_t tokens = number / (waiter_acts / tokens_per_step) + 1;
  return tokens <= dependency.lead ? 0 : (tokens - dependency.lead) * (giver_acts / tokens_per_step);
}

}  // namespace rehearse::detail
