#include "runtime/acts.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {

std::uint64_t Acts::require_few_enough(const Plan& plan) {
  const std::uint64_t total = acts_per_step(plan) * plan.steps;
  if (total > most) {
    throw InputError(fmt::format("the run has {}, and no flag raises the limit past {}",
                                 counted(total, "task"), with_commas(most)));
  }
  return total;
}

Acts::Acts(const Plan& plan) : plan_(&plan) {
  const std::uint64_t total = require_few_enough(plan);
  first_task_.reserve(plan.ranks.size() + 1);
  first_task_.push_back(0);
  for (const RankPlan& rank : plan.ranks)
    first_task_.push_back(first_task_.back() + static_cast<std::uint32_t>(rank.tasks.size()));
  // No task has fewer than one act.
  if (total == first_task_.back()) {
    ranks_.items.reserve(total);
    for (const Rank rank : plan.ranks.ids()) ranks_.items.resize(first_task_[index(rank) + 1], rank);
    return;
  }
  acts_.items.reserve(total);
  first_act_.reserve(first_task_.back() + 1);
  for (const Rank rank : plan.ranks.ids()) {
    for (const TaskId task : plan.ranks[rank].tasks.ids()) {
      first_act_.push_back(static_cast<std::uint32_t>(acts_.size()));
      const std::uint32_t count = plan.ranks[rank].tasks[task].acts * plan.steps;
      for (std::uint32_t number = 0; number < count; ++number) acts_.add({rank, task, number});
    }
  }
  first_act_.push_back(static_cast<std::uint32_t>(acts_.size()));
}

}  // namespace rehearse::detail
