#pragma once

#include <utility>
#include <vector>

#include "sim/prepared_plan.h"
#include "sim/schedulers/scheduler.h"

namespace rehearse::detail {

// Follows each rank's journal as far as the rules allow, and returns to a rank when another has moved it.
class ReplayScheduler : public Scheduler {
 public:
  ReplayScheduler(const PreparedPlan& prepared, const Journals& journals)
      : acts_(prepared.acts), is_offered_(2 * acts_.size()), followed_(journals.size()) {
    for (const Rank rank : journals.ids()) moments_.add(moments_in(prepared, rank, journals[rank]));
  }

  void offer(std::span<const Moment> moments) override {
    for (const Moment moment : moments) {
      is_offered_[moment] = true;
      moved_.push_back(acts_[act_of(moment)].rank);
    }
  }

  std::optional<Moment> next() override {
    for (; !moved_.empty(); moved_.pop_back()) {
      const std::vector<Moment>& own = moments_[moved_.back()];
      std::size_t& followed = followed_[moved_.back()];
      if (followed < own.size() && is_offered_[own[followed]]) return own[followed++];
    }
    return std::nullopt;
  }

  // Up to the first event of a task or an act that the plan does not have.
  static std::vector<Moment> moments_in(const PreparedPlan& prepared, Rank rank,
                                        std::span<const Event> journal) {
    std::vector<Moment> moments;
    Table<TaskId, std::uint32_t> finished(prepared.plan.ranks[rank].tasks.size());
    for (const Event event : journal) {
      if (!finished.has(event.task) || finished[event.task] == prepared.wirings[rank].acts_of(event.task))
        break;
      moments.push_back(moment_of(prepared.acts.id(rank, event.task, finished[event.task]), event.phase));
      finished[event.task] += event.phase == Phase::finish ? 1 : 0;
    }
    return moments;
  }

 private:
  const Acts& acts_;
  Table<Rank, std::vector<Moment>> moments_;
  Table<Moment, bool> is_offered_;
  Table<Rank, std::size_t> followed_;
  std::vector<Rank> moved_;
};

}  // namespace rehearse::detail
