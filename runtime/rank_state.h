#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/error.h"
#include "runtime/event.h"
#include "runtime/wiring.h"

namespace rehearse::detail {

// One rank's state, as a plain value: which tasks may start, and what starting or finishing one changes.
// It has no clock, thread, socket or random number. The simulator drives every rank's from one loop and the
// executor drives one from real completions, and neither has rules of its own about readiness.
//
// The driver decides when a started task finishes, and which ready task gets a turn: a whichever-is-ready
// lane, or the rank's one call under `one_call_at_a_time`.
class RankState {
 public:
  // Each of these three appends to `woken` the tasks that it lets start. A task that then loses its turn to a
  // rival can no longer start, and is appended again when the turn comes free.
  RankState(const Wiring& wiring, Model model, std::vector<TaskId>& woken);
  void start(TaskId task, std::vector<TaskId>& woken);
  void finish(TaskId task, std::vector<TaskId>& woken);
  // Each takes back the last change, which must have been this one.
  void revert_start(TaskId task);
  void revert_finish(TaskId task);

  // A task at which the rank halts is ready like any other, and so is woken, but it can never start.
  bool is_ready(TaskId task) const {
    const TaskState& state = tasks_[task];
    if (state.unmet != 0 || state.running || state.finished == state.acts) return false;
    if (state.lane == none<LaneId>) return true;
    const LaneState& lane = lanes_[state.lane];
    return !lane.busy && (lane.head == task || lane.head == none<TaskId>);
  }
  bool can_start(TaskId task) const {
    return is_ready(task) && (call_turn_holder_ == none<TaskId> || !takes_call_turn(task)) &&
           !wiring_->halts_at(task, tasks_[task].finished);
  }
  bool takes_call_turn(TaskId task) const { return tasks_[task].takes_call_turn; }
  TaskId call_turn_holder() const { return call_turn_holder_; }
  bool is_running(TaskId task) const { return tasks_[task].running; }
  // Also the number of the task's running or next act.
  std::uint32_t acts_finished(TaskId task) const { return tasks_[task].finished; }
  bool has_ended() const { return tasks_left_ == 0; }
  // For the waiter's running or next act.
  bool is_met(const Dependency& dependency) const;
  // The task whose turn it is on an ordered lane.
  TaskId head_of(LaneId lane) const { return lanes_[lane].head; }

 private:
  // These repeat a little of the plan, so that an event need not read the far larger `Task`.
  struct TaskState {
    std::uint32_t finished = 0;
    std::uint32_t acts = 0;  // Over all steps.
    LaneId lane = none<LaneId>;
    std::uint32_t unmet : 29 = 0;  // Dependencies that hold up its next act.
    std::uint32_t detached : 1 = 0;
    std::uint32_t takes_call_turn : 1 = 0;
    std::uint32_t running : 1 = 0;
  };
  struct LaneState {
    std::uint32_t turn = 0;      // A position in the lane's order.
    TaskId head = none<TaskId>;  // The task there, or none if the lane has no order.
    bool busy = false;
  };

  void count_unmet(TaskId task);
  void release_lane(LaneId lane, std::vector<TaskId>& woken);
  void reclaim_lane(LaneId lane);
  void release_call_turn(std::vector<TaskId>& woken);
  void wake(TaskId task, std::vector<TaskId>& woken) const {
    if (is_ready(task)) woken.push_back(task);
  }

  const Wiring* wiring_;
  Table<TaskId, TaskState> tasks_;
  Table<LaneId, LaneState> lanes_;
  std::size_t tasks_left_;
  std::shared_ptr<const CallTurn> call_turn_;  // Null unless it is contested.
  TaskId call_turn_holder_ = none<TaskId>;
};

// Every event takes these, so its driver must be able to inline them.

inline void RankState::start(TaskId task, std::vector<TaskId>& woken) {
  ENSURE(can_start(task));
  TaskState& state = tasks_[task];
  state.running = 1;
  if (state.takes_call_turn) call_turn_holder_ = task;
  if (state.lane == none<LaneId>) return;
  lanes_[state.lane].busy = true;
  if (state.detached) release_lane(state.lane, woken);
}

inline void RankState::finish(TaskId task, std::vector<TaskId>& woken) {
  ENSURE(is_running(task));
  TaskState& state = tasks_[task];
  const std::uint32_t finished = ++state.finished;
  // The turns go first, while no task that this finish satisfies can start, so that none is woken twice.
  if (state.takes_call_turn) release_call_turn(woken);
  if (state.lane != none<LaneId> && !state.detached) release_lane(state.lane, woken);
  for (const Dependency& dependency : wiring_->needs_on(task)) {
    TaskState& waiter = tasks_[dependency.waiter];
    if (waiter.unmet == 0 || wiring_->acts_needed(dependency, waiter.finished) != finished) continue;
    --waiter.unmet;
    wake(dependency.waiter, woken);
  }
  state.running = 0;
  if (finished == state.acts) {
    --tasks_left_;
    return;
  }
  count_unmet(task);
  wake(task, woken);
}

inline bool RankState::is_met(const Dependency& dependency) const {
  const std::uint32_t given = dependency.giver == none<TaskId> ? 0 : tasks_[dependency.giver].finished;
  return given >= wiring_->acts_needed(dependency, tasks_[dependency.waiter].finished);
}

inline void RankState::count_unmet(TaskId task) {
  for (const Dependency& dependency : wiring_->needs_of(task)) {
    if (!is_met(dependency)) ++tasks_[task].unmet;
  }
}

inline void RankState::release_lane(LaneId lane, std::vector<TaskId>& woken) {
  LaneState& state = lanes_[lane];
  state.busy = false;
  const std::vector<TaskId>& order = wiring_->plan().lanes[lane].order;
  if (order.empty()) {
    for (const TaskId rival : wiring_->rivals_on(lane)) wake(rival, woken);
    return;
  }
  if (++state.turn == order.size()) state.turn = 0;
  state.head = order[state.turn];
  wake(state.head, woken);
}

}  // namespace rehearse::detail
