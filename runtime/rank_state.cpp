#include "runtime/rank_state.h"

namespace rehearse::detail {

[[gnu::flatten]] RankState::RankState(const Wiring& wiring, Model model, std::vector<TaskId>& woken)
    : wiring_(&wiring), tasks_(wiring.plan().tasks.size()), tasks_left_(tasks_.size()) {
  if (CallTurn turn = wiring.call_turn_under(model); turn.is_contested())
    call_turn_ = std::make_shared<const CallTurn>(std::move(turn));
  for (const Lane& lane : wiring.plan().lanes)
    lanes_.add({.head = lane.is_ordered() ? lane.order[0] : none<TaskId>});
  for (const TaskId id : tasks_.ids()) {
    const Task& task = wiring.plan().tasks[id];
    tasks_[id] = {.acts = wiring.acts_of(id),
                  .lane = task.lane,
                  .detached = task.detached,
                  .takes_call_turn = call_turn_ && call_turn_->is_taken_by(id)};
    count_unmet(id);
    wake(id, woken);
  }
}

void RankState::revert_start(TaskId task) {
  TaskState& state = tasks_[task];
  ENSURE(state.running);
  state.running = 0;
  if (state.takes_call_turn) call_turn_holder_ = none<TaskId>;
  if (state.lane == none<LaneId>) return;
  if (state.detached) reclaim_lane(state.lane);
  lanes_[state.lane].busy = false;
}

void RankState::revert_finish(TaskId task) {
  TaskState& state = tasks_[task];
  if (state.finished == state.acts) ++tasks_left_;
  for (const Dependency& dependency : wiring_->needs_on(task)) {
    TaskState& waiter = tasks_[dependency.waiter];
    if (waiter.finished < waiter.acts && wiring_->acts_needed(dependency, waiter.finished) == state.finished)
      ++waiter.unmet;
  }
  --state.finished;
  state.unmet = 0;
  state.running = 1;
  if (state.takes_call_turn) call_turn_holder_ = task;
  if (state.lane != none<LaneId> && !state.detached) reclaim_lane(state.lane);
}

void RankState::release_call_turn(std::vector<TaskId>& woken) {
  call_turn_holder_ = none<TaskId>;
  for (const LaneId lane : call_turn_->ordered_lanes()) {
    if (takes_call_turn(head_of(lane))) wake(head_of(lane), woken);
  }
  for (const TaskId task : call_turn_->unordered_takers()) wake(task, woken);
}

void RankState::reclaim_lane(LaneId lane) {
  LaneState& state = lanes_[lane];
  state.busy = true;
  const std::vector<TaskId>& order = wiring_->plan().lanes[lane].order;
  if (order.empty()) return;
  state.turn = static_cast<std::uint32_t>((state.turn + order.size() - 1) % order.size());
  state.head = order[state.turn];
}

}  // namespace rehearse::detail
