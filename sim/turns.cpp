#include "sim/turns.h"

#include <algorithm>
#include <set>

namespace rehearse::detail {

Contenders::Contenders(const PreparedPlan& prepared, Model model) {
  if (!prepared.calls_compete && model != Model::one_call_at_a_time) return;
  for (const Rank rank : prepared.plan.ranks.ids()) {
    const OnRank& own = ranks_[ranks_.add(find(prepared, model, rank))];
    is_empty_ = is_empty_ && own.ordered_lanes.empty() && own.others.empty();
  }
}

Contenders::OnRank Contenders::find(const PreparedPlan& prepared, Model model, Rank rank) {
  const RankPlan& plan = prepared.plan.ranks[rank];
  const Wiring& wiring = prepared.wirings[rank];
  OnRank found{.stakes = Table<TaskId, Stake>(plan.tasks.size())};
  const auto is_on_ordered_lane = [&](TaskId task) {
    return plan.tasks[task].lane != none<LaneId> && plan.lanes[plan.tasks[task].lane].is_ordered();
  };

  const CallTurn call_turn = wiring.call_turn_under(model);
  for (const TaskId task : plan.tasks.ids()) found.stakes[task].call_turn = call_turn.is_taken_by(task);
  for (const LaneId lane : plan.lanes.ids()) {
    if (!wiring.is_contested(lane)) continue;
    for (const TaskId rival : wiring.rivals_on(lane)) found.stakes[rival].lane = true;
  }

  std::set<LaneId> ordered_lanes;
  for (const TaskId task : plan.tasks.ids()) {
    if (!found.stakes[task].lane && !found.stakes[task].call_turn) continue;
    if (is_on_ordered_lane(task)) {
      ordered_lanes.insert(plan.tasks[task].lane);
    } else {
      found.others.push_back(task);
    }
  }
  found.ordered_lanes.assign(ordered_lanes.begin(), ordered_lanes.end());
  return found;
}

}  // namespace rehearse::detail
