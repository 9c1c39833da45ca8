#pragma once

#include <vector>

#include "runtime/call_turn.h"
#include "runtime/rank_state.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// The tasks whose start is a real choice: each takes a turn for which another could be waiting, and one of
// those can block while it has the turn. A turn is a whichever-is-ready lane or, under `one_call_at_a_time`,
// a rank's one call.
class Contenders {
 public:
  Contenders(const PreparedPlan& prepared, Model model);

  bool empty() const { return is_empty_; }
  bool has(Rank rank, TaskId task) const { return for_lane(rank, task) || for_call_turn(rank, task); }
  bool for_lane(Rank rank, TaskId task) const { return !is_empty_ && ranks_[rank].stakes[task].lane; }
  bool for_call_turn(Rank rank, TaskId task) const {
    return !is_empty_ && ranks_[rank].stakes[task].call_turn;
  }

  // Calls `visit(TaskId)` for each of the rank's contenders that could be the next to start. On an ordered
  // lane, the task whose turn it is stands for all that are behind it, and may be no contender itself.
  template <class Visit>
  void for_each_foremost(Rank rank, const RankState& state, const Visit& visit) const {
    for (const LaneId lane : ranks_[rank].ordered_lanes) visit(state.head_of(lane));
    for (const TaskId task : ranks_[rank].others) visit(task);
  }

 private:
  struct Stake {
    bool lane = false;
    bool call_turn = false;
  };
  struct OnRank {
    Table<TaskId, Stake> stakes;
    std::vector<LaneId> ordered_lanes;
    std::vector<TaskId> others;
  };

  static OnRank find(const PreparedPlan& prepared, Model model, Rank rank);

  Table<Rank, OnRank> ranks_;
  bool is_empty_ = true;
};

}  // namespace rehearse::detail
