// The schedule fixes the order of each rank's kernels. Calls are then placed by timing one step in which they
// cost nothing and happen as soon as their inputs exist. In the order of those times, no call in a rank's
// queue holds up one that is due earlier, so a single queue costs the schedule nothing. A gather's input
// has long existed, so it waits for its place among the kernels instead.

#include <algorithm>
#include <map>

#include "base/error.h"
#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

using Operations = std::vector<const Operation*>;

// One rank's side of the timed step.
class Clock {
 public:
  explicit Clock(const RankPlan& plan)
      : plan_(&plan),
        writers_(writers_of(plan)),
        finishes_(plan.tasks.size()),
        last_read_(plan.buffers.size()) {}

  double earliest_start(TaskId id, Errand errand) const {
    const Task& task = plan_->tasks[id];
    double start = task.lane == Draft::stream || errand == Errand::gather ? stream_free_ : 0;
    for (const BufferId input : reads_of(*plan_, task)) {
      if (is_state(plan_->buffers[input])) continue;
      const TaskId writer = writers_[input];
      const std::uint32_t acts = plan_->tasks[writer].acts;
      const std::size_t act = acts == task.acts ? finishes_[id].size() : acts - 1;
      ENSURE(act < finishes_[writer].size());
      start = std::max(start, finishes_[writer][act]);
    }
    const BufferId output = write_of(*plan_, task);
    const bool is_update = output != none<BufferId> && is_state(plan_->buffers[output]);
    return is_update ? std::max(start, last_read_[output]) : start;
  }

  void record(TaskId id, double finish) {
    const Task& task = plan_->tasks[id];
    finishes_[id].push_back(finish);
    if (task.lane == Draft::stream) stream_free_ = finish;
    for (const BufferId input : reads_of(*plan_, task))
      last_read_[input] = std::max(last_read_[input], finish);
  }

 private:
  const RankPlan* plan_;
  Table<BufferId, TaskId> writers_;
  Table<TaskId, std::vector<double>> finishes_;
  Table<BufferId, double> last_read_;
  double stream_free_ = 0;
};

class TimedStep {
 public:
  explicit TimedStep(const Plan& plan) : plan_(plan) {
    for (const RankPlan& rank : plan.ranks) clocks_.add(Clock(rank));
  }

  void run(const Operations& operations) {
    for (const Operation* const operation : operations)
      for (const Meeting& meeting : operation->meetings) run(meeting, operation->errand);
  }

  // What ends at a time goes before what only starts then, so a slot that is freed can be used at once.
  Timelines timelines() && {
    std::ranges::stable_sort(acts_, {}, &TimedAct::span);
    Timelines timelines(plan_.ranks.size());
    for (const TimedAct& act : acts_)
      for (const Member member : *act.meeting) timelines[member.rank].push_back(member.task);
    return timelines;
  }

 private:
  struct TimedAct {
    std::pair<double, double> span;
    const Meeting* meeting;
  };

  void run(const Meeting& meeting, Errand errand) {
    double start = 0;
    for (const auto [rank, task] : meeting)
      start = std::max(start, clocks_[rank].earliest_start(task, errand));
    const auto* const compute =
        std::get_if<Compute>(&plan_.ranks[meeting[0].rank].tasks[meeting[0].task].work);
    const double finish = start + (compute ? plan_.kernels[compute->kernel].cost : 0);
    for (const auto [rank, task] : meeting) clocks_[rank].record(task, finish);
    acts_.push_back({{start, finish}, &meeting});
  }

  const Plan& plan_;
  Table<Rank, Clock> clocks_;
  std::vector<TimedAct> acts_;
};

}  // namespace

Timelines order_acts(Draft& draft, const std::vector<Turn>& turns) {
  Operations before;
  Operations after;
  std::map<std::pair<Stage, Verb>, Operations> passes;
  for (const Operation& operation : draft.operations) {
    const auto [part, stage] = operation.section;
    if (part == Section::Part::before) before.push_back(&operation);
    if (part == Section::Part::forward) passes[{stage, Verb::forward}].push_back(&operation);
    if (operation.section.is_backward()) passes[{stage, Verb::backward}].push_back(&operation);
    if (part == Section::Part::backward_input) passes[{stage, Verb::input_gradient}].push_back(&operation);
    if (part == Section::Part::backward_weight) passes[{stage, Verb::weight_gradient}].push_back(&operation);
    if (part == Section::Part::after) after.push_back(&operation);
  }

  TimedStep step(draft.plan.plan());
  step.run(before);
  for (const Turn turn : turns) step.run(passes[{turn.stage, turn.verb}]);
  step.run(after);

  Timelines timelines = std::move(step).timelines();
  for (const Rank rank : timelines.ids()) {
    RankPlan& plan = draft.plan[rank];
    for (const TaskId task : timelines[rank]) plan.lanes[plan.tasks[task].lane].order.push_back(task);
  }
  return timelines;
}

}  // namespace rehearse::detail::compiler
