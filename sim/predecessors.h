#pragma once

#include <utility>

#include "sim/prepared_plan.h"

// What the start of an act must wait for on its own rank.
namespace rehearse::detail {

// Calls `visit(Moment, const Dependency&)` with the finish that each edge makes this act wait for. That is
// none for a pop that never comes, which only an act that never starts can need.
template <class Visit>
void for_each_token(const PreparedPlan& prepared, const Act& act, const Visit& visit) {
  const Wiring& wiring = prepared.wirings[act.rank];
  for (const Dependency& dependency : wiring.needs_of(act.task)) {
    const auto needed = static_cast<std::uint32_t>(wiring.acts_needed(dependency, act.number));
    if (needed == 0) continue;
    const bool exists = dependency.giver != none<TaskId> && needed <= wiring.acts_of(dependency.giver);
    visit(exists ? finish_of(prepared.acts.id(act.rank, dependency.giver, needed - 1)) : none<Moment>,
          dependency);
  }
}

// Whether each of the rank's tasks acts once in the run, and on an ordered lane, as in a program.
inline bool lanes_list_all_acts(const PreparedPlan& prepared, Rank rank) {
  const RankPlan& own = prepared.plan.ranks[rank];
  std::size_t listed = 0;
  for (const Lane& lane : own.lanes) listed += lane.order.size();
  return listed == own.tasks.size() && listed == prepared.acts.of(rank).size();
}

// Calls `visit(ActId, Moment)` for each act of the rank, with the moment at which the act before it on an
// ordered lane gives the lane up, or none.
template <class Visit>
void for_each_lane_release(const PreparedPlan& prepared, Rank rank, const Visit& visit) {
  const RankPlan& own = prepared.plan.ranks[rank];
  if (lanes_list_all_acts(prepared, rank)) {
    const std::size_t first = prepared.acts.of(rank).first;
    for (const Lane& lane : own.lanes) {
      Moment release = none<Moment>;
      for (const TaskId task : lane.order) {
        const ActId act = id_at<ActId>(first + index(task));
        visit(act, std::exchange(release, own.tasks[task].detached ? start_of(act) : finish_of(act)));
      }
    }
    return;
  }
  LaneId lane = none<LaneId>;
  Moment release = none<Moment>;
  prepared.acts.in_lane_order(rank, [&](ActId act) {
    const Task& task = own.tasks[prepared.acts[act].task];
    const bool follows_one =
        std::exchange(lane, task.lane) == task.lane && lane != none<LaneId> && own.lanes[lane].is_ordered();
    visit(act, follows_one ? release : none<Moment>);
    release = task.detached ? start_of(act) : finish_of(act);
  });
}

}  // namespace rehearse::detail
