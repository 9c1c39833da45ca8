#pragma once

#include <vector>

#include "plan/plan.h"

namespace rehearse::detail {

// Under `one_call_at_a_time` a rank has one turn, which a call holds from its start to its finish. This says
// which of the rank's tasks take it. `RankState` hands it out.
class CallTurn {
 public:
  CallTurn() = default;
  CallTurn(const Plan& plan, Rank rank, Model model);

  // False under any other model, and where all calls are in one queue, which keeps them apart anyway.
  bool is_contested() const { return !takers_.empty(); }
  bool is_taken_by(TaskId task) const { return is_contested() && takers_[task]; }

  // Where a task that waits for the turn can be: at the head of one of these lanes, or among these tasks.
  const std::vector<LaneId>& ordered_lanes() const { return ordered_lanes_; }
  const std::vector<TaskId>& unordered_takers() const { return unordered_takers_; }

 private:
  Table<TaskId, bool> takers_;
  std::vector<LaneId> ordered_lanes_;
  std::vector<TaskId> unordered_takers_;
};

// Whether the model makes the task take its rank's turn. Only NCCL's own transfers do, and of those not one
// that holds nothing while it runs, such as the transfer that an edge implies.
bool takes_call_turn(const Plan& plan, Model model, Rank rank, const Task& task);

}  // namespace rehearse::detail
