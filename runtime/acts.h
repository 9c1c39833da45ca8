#pragma once

#include <cstdint>

#include "plan/plan.h"
#include "runtime/event.h"

namespace rehearse::detail {

enum class ActId : std::uint32_t {};

// One act's start or finish.
enum class Moment : std::uint32_t {};

constexpr Moment moment_of(ActId act, Phase phase) { return Moment{index(act) * 2 + index(phase)}; }
constexpr Moment start_of(ActId act) { return moment_of(act, Phase::start); }
constexpr Moment finish_of(ActId act) { return moment_of(act, Phase::finish); }
constexpr ActId act_of(Moment moment) { return ActId{index(moment) / 2}; }
constexpr Phase phase_of(Moment moment) { return id_at<Phase>(index(moment) % 2); }

struct Act {
  Rank rank;
  TaskId task;
  std::uint32_t number;  // From the start of the run.
};

// Numbers every act of a whole run: by rank, then by task, then in turn.
class Acts {
 public:
  // Keeps twice the number of acts within a `Moment`.
  static constexpr std::uint64_t most = 1U << 30U;

  // Returns the number of acts, or throws `InputError` past that.
  static std::uint64_t require_few_enough(const Plan& plan);

  explicit Acts(const Plan& plan);

  Act operator[](ActId act) const {
    if (!is_one_for_each_task()) return acts_[act];
    const Rank rank = ranks_[act];
    return {rank, TaskId{index(act) - first_task_[index(rank)]}, 0};
  }
  const Task& task(ActId id) const {
    const Act act = (*this)[id];
    return plan_->ranks[act.rank].tasks[act.task];
  }
  ActId id(Rank rank, TaskId task, std::uint32_t number) const {
    return ActId{first_act_at(first_task_[index(rank)] + index(task)) + number};
  }
  std::size_t size() const { return first_act_at(first_task_.back()); }
  IdRange<ActId> ids() const { return {0, size()}; }
  IdRange<ActId> of(Rank rank) const {
    return {first_act_at(first_task_[index(rank)]), first_act_at(first_task_[index(rank) + 1])};
  }

  // Calls `visit(ActId)` for the acts of each ordered lane of the rank in the lane's order, and then for each
  // other task's in turn. Neighbours that share a task or a lane thus come in the order in which they start.
  template <class Visit>
  void in_lane_order(Rank rank, const Visit& visit) const {
    const RankPlan& plan = plan_->ranks[rank];
    Table<TaskId, std::uint32_t> visited(plan.tasks.size());
    for (const Lane& lane : plan.lanes) {
      for (std::uint32_t step = 0; step < plan_->steps && lane.is_ordered(); ++step) {
        for (const TaskId task : lane.order) visit(id(rank, task, visited[task]++));
      }
    }
    for (const TaskId task : plan.tasks.ids()) {
      while (visited[task] < plan.tasks[task].acts * plan_->steps) visit(id(rank, task, visited[task]++));
    }
  }

 private:
  // As in a program, whose plans are the largest. An act's id then says all but its rank.
  bool is_one_for_each_task() const { return first_act_.empty(); }
  std::uint32_t first_act_at(std::uint32_t task) const {
    return is_one_for_each_task() ? task : first_act_[task];
  }

  const Plan* plan_;
  std::vector<std::uint32_t> first_task_;  // By rank, among the tasks of all. It ends with one entry more.
  // Either the first or the other two are filled.
  Table<ActId, Rank> ranks_;
  Table<ActId, Act> acts_;
  std::vector<std::uint32_t> first_act_;  // By task. It too ends with one entry more.
};

}  // namespace rehearse::detail
