#include "runtime/rank_state.h"

#include "base/error.h"

namespace rehearse::detail {

RankState::RankState(const Wiring& wiring, std::vector<TaskId>& woken)
    : wiring_(&wiring), tasks_(wiring.plan().tasks.size()), tasks_left_(tasks_.size()) {
  for (const Lane& lane : wiring.plan().lanes)
    lanes_.add({.head = lane.is_ordered() ? lane.order[0] : none<TaskId>});
  for (const TaskId id : tasks_.ids()) {
    const Task& task = wiring.plan().tasks[id];
    tasks_[id] = {.acts = wiring.acts_of(id), .lane = task.lane, .detached = task.detached};
    count_unmet(id);
    wake(id, woken);
  }
}

void RankState::start(TaskId task, std::vector<TaskId>& woken) {
  ENSURE(can_start(task));
  TaskState& state = tasks_[task];
  state.running = 1;
  if (state.lane == none<LaneId>) return;
  lanes_[state.lane].busy = true;
  if (state.detached) release_lane(state.lane, woken);
}

void RankState::finish(TaskId task, std::vector<TaskId>& woken) {
  ENSURE(is_running(task));
  TaskState& state = tasks_[task];
  const std::uint32_t finished = ++state.finished;
  // The lane goes first, while no task that this finish satisfies can start, so that none is woken twice.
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

void RankState::revert_start(TaskId task) {
  TaskState& state = tasks_[task];
  state.running = 0;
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
  if (state.lane != none<LaneId> && !state.detached) reclaim_lane(state.lane);
}

bool RankState::is_met(const Dependency& dependency) const {
  const std::uint32_t given = dependency.giver == none<TaskId> ? 0 : tasks_[dependency.giver].finished;
  return given >= wiring_->acts_needed(dependency, tasks_[dependency.waiter].finished);
}

void RankState::count_unmet(TaskId task) {
  for (const Dependency& dependency : wiring_->needs_of(task)) {
    if (!is_met(dependency)) ++tasks_[task].unmet;
  }
}

void RankState::release_lane(LaneId lane, std::vector<TaskId>& woken) {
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

void RankState::reclaim_lane(LaneId lane) {
  LaneState& state = lanes_[lane];
  state.busy = true;
  const std::vector<TaskId>& order = wiring_->plan().lanes[lane].order;
  if (order.empty()) return;
  state.turn = static_cast<std::uint32_t>((state.turn + order.size() - 1) % order.size());
  state.head = order[state.turn];
}

}  // namespace rehearse::detail
