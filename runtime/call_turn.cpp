#include "runtime/call_turn.h"

#include <set>

namespace rehearse::detail {

CallTurn::CallTurn(const Plan& plan, Rank rank, Model model) {
  if (model != Model::one_call_at_a_time) return;
  const RankPlan& own = plan.ranks[rank];
  std::set<LaneId> lanes;
  for (const TaskId id : own.tasks.ids()) {
    const Task& task = own.tasks[id];
    takers_.add(takes_call_turn(plan, model, rank, task));
    if (!takers_[id]) continue;
    if (task.lane != none<LaneId> && own.lanes[task.lane].is_ordered()) {
      lanes.insert(task.lane);
    } else {
      unordered_takers_.push_back(id);
    }
  }
  ordered_lanes_.assign(lanes.begin(), lanes.end());
  if (ordered_lanes_.size() + unordered_takers_.size() < 2) *this = {};
}

bool takes_call_turn(const Plan& plan, Model model, Rank rank, const Task& task) {
  if (model != Model::one_call_at_a_time || !task.is_call() || task.detached) return false;
  const ChannelId channel = plan.channel_of(rank, task);
  return has_streams(plan.backend_of(channel)) && is_payload(plan.channels[channel].traffic);
}

}  // namespace rehearse::detail
