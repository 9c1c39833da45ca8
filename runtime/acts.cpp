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
  acts_.items.reserve(require_few_enough(plan));
  first_act_.reserve(task_count(plan) + 1);
  for (const Rank rank : plan.ranks.ids()) {
    first_task_.push_back(static_cast<std::uint32_t>(first_act_.size()));
    for (const TaskId task : plan.ranks[rank].tasks.ids()) {
      first_act_.push_back(static_cast<std::uint32_t>(acts_.size()));
      const std::uint32_t count = plan.ranks[rank].tasks[task].acts * plan.steps;
      for (std::uint32_t number = 0; number < count; ++number) acts_.add({rank, task, number});
    }
  }
  first_task_.push_back(static_cast<std::uint32_t>(first_act_.size()));
  first_act_.push_back(static_cast<std::uint32_t>(acts_.size()));
}

}  // namespace rehearse::detail
