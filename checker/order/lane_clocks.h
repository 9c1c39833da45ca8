#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "checker/order/happens_before.h"

namespace rehearse::detail {

// For each started act of a rank with few lanes: how many acts of each ordered lane have given the lane up
// before it starts, in every order. On its own lane it counts itself too.
class LaneClocks {
 public:
  static constexpr std::size_t most_lanes = 4;

  [[gnu::flatten]] LaneClocks(const History& history, Rank rank)
      : history_(history), first_(history.acts.of(rank).first), clocks_(history.acts.of(rank).size()) {
    Clock started{};
    for (const ActId act : history.started_on(rank)) {
      Clock clock{};
      history.for_each_lasting_cause(start_of(act), [&](Moment cause) {
        const Clock& earlier = clock_of(act_of(cause));
        for (std::size_t lane = 0; lane < most_lanes; ++lane)
          clock[lane] = std::max(clock[lane], earlier[lane]);
      });
      const LaneId lane = history.acts.task(act).lane;
      if (is_ordered(rank, lane)) clock[index(lane)] = ++started[index(lane)];
      clocks_[index(act) - first_] = clock;
    }
  }

  // False is no answer, since an act that is detached or has no ordered lane may finish at any time.
  [[gnu::flatten]] bool say_yes_to(const Question& question) const {
    const Task& task = history_.acts.task(question.earlier);
    if (task.detached || question.earlier == question.later ||
        !is_ordered(history_.acts[question.earlier].rank, task.lane))
      return false;
    const std::uint32_t number = clock_of(question.earlier)[index(task.lane)];
    return number > 0 && number <= clock_of(question.later)[index(task.lane)];
  }

 private:
  using Clock = std::array<std::uint32_t, most_lanes>;

  const Clock& clock_of(ActId act) const { return clocks_[index(act) - first_]; }
  bool is_ordered(Rank rank, LaneId lane) const {
    return lane != none<LaneId> && history_.plan.ranks[rank].lanes[lane].is_ordered();
  }

  const History& history_;
  std::size_t first_;
  std::vector<Clock> clocks_;
};

}  // namespace rehearse::detail
