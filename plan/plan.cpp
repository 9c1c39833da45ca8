#include "plan/plan.h"

#include <atomic>

#include "base/parallel.h"

namespace rehearse::detail {
namespace {

template <class Counts>
std::uint64_t count_acts(const Plan& plan, const Counts& counts) {
  std::atomic<std::uint64_t> total = 0;
  in_stretches(plan.ranks.ids(), task_count(plan), [&](IdRange<Rank> ranks) {
    std::uint64_t acts = 0;
    for (const Rank rank : ranks) {
      for (const Task& task : plan.ranks[rank].tasks) acts += counts(task) ? task.acts : 0;
    }
    total += acts;
  });
  return total;
}

}  // namespace

Stretch store_splits(RankPlan& rank, std::span<const std::int64_t> splits) {
  if (splits.empty()) return {};
  const Stretch stored{static_cast<std::uint32_t>(rank.splits.size()),
                       static_cast<std::uint32_t>(splits.size())};
  rank.splits.insert(rank.splits.end(), splits.begin(), splits.end());
  return stored;
}

std::uint64_t task_count(const Plan& plan) {
  std::uint64_t tasks = 0;
  for (const RankPlan& rank : plan.ranks) tasks += rank.tasks.size();
  return tasks;
}

std::uint64_t acts_per_step(const Plan& plan) {
  return count_acts(plan, [](const Task&) { return true; });
}

std::uint64_t work_per_step(const Plan& plan) {
  return count_acts(
      plan, [](const Task& task) { return task.is_call() || std::holds_alternative<Compute>(task.work); });
}

}  // namespace rehearse::detail
