#include "runtime/rank_state.h"

#include "base/error.h"

namespace rehearse::detail {

RankState::RankState(const Wiring& wiring, std::vector<TaskId>& woken)
    : wiring_(&wiring),
      tasks_(wiring.plan().tasks.size()),
      lanes_(wiring.plan().lanes.size()),
      tasks_left_(tasks_.size()) {
  for (const TaskId task : tasks_.ids()) {
    count_unmet(task);
    wake(task, woken);
  }
}

bool RankState::is_ready(TaskId task) const {
  const TaskState state = tasks_[task];
  if (state.unmet != 0 || state.running || state.finished == wiring_->acts_of(task)) return false;
  const LaneId lane = wiring_->plan().tasks[task].lane;
  if (lane == none<LaneId>) return true;
  const std::vector<TaskId>& order = wiring_->plan().lanes[lane].order;
  return !lanes_[lane].busy && (order.empty() || order[lanes_[lane].turn] == task);
}

void RankState::start(TaskId task, std::vector<TaskId>& woken) {
  ENSURE(can_start(task));
  tasks_[task].running = 1;
  const Task& started = wiring_->plan().tasks[task];
  if (started.lane == none<LaneId>) return;
  lanes_[started.lane].busy = true;
  if (started.detached) release_lane(started.lane, woken);
}

void RankState::finish(TaskId task, std::vector<TaskId>& woken) {
  ENSURE(is_running(task));
  const std::uint32_t finished = ++tasks_[task].finished;
  const Task& done = wiring_->plan().tasks[task];
  // The lane goes first, while no task that this finish satisfies can start, so that none is woken twice.
  if (done.lane != none<LaneId> && !done.detached) release_lane(done.lane, woken);
  for (const Dependency& dependency : wiring_->needs_on(task)) {
    TaskState& waiter = tasks_[dependency.waiter];
    if (waiter.unmet == 0 || wiring_->acts_needed(dependency, waiter.finished) != finished) continue;
    --waiter.unmet;
    wake(dependency.waiter, woken);
  }
  tasks_[task].running = 0;
  if (finished == wiring_->acts_of(task)) {
    --tasks_left_;
    return;
  }
  count_unmet(task);
  wake(task, woken);
}

void RankState::revert_start(TaskId task) {
  tasks_[task].running = 0;
  const Task& started = wiring_->plan().tasks[task];
  if (started.lane == none<LaneId>) return;
  if (started.detached) reclaim_lane(started.lane);
  lanes_[started.lane].busy = false;
}

void RankState::revert_finish(TaskId task) {
  const std::uint32_t finished = tasks_[task].finished;
  if (finished == wiring_->acts_of(task)) ++tasks_left_;
  for (const Dependency& dependency : wiring_->needs_on(task)) {
    TaskState& waiter = tasks_[dependency.waiter];
    const bool has_acts_left = waiter.finished < wiring_->acts_of(dependency.waiter);
    if (has_acts_left && wiring_->acts_needed(dependency, waiter.finished) == finished) ++waiter.unmet;
  }
  tasks_[task] = {.finished = finished - 1, .running = 1};
  const Task& done = wiring_->plan().tasks[task];
  if (done.lane != none<LaneId> && !done.detached) reclaim_lane(done.lane);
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
  wake(order[state.turn], woken);
}

void RankState::reclaim_lane(LaneId lane) {
  LaneState& state = lanes_[lane];
  state.busy = true;
  const auto turns = static_cast<std::uint32_t>(wiring_->plan().lanes[lane].order.size());
  if (turns > 0) state.turn = (state.turn + turns - 1) % turns;
}

void RankState::wake(TaskId task, std::vector<TaskId>& woken) const {
  if (is_ready(task)) woken.push_back(task);
}

}  // namespace rehearse::detail
