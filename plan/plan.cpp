#include "plan/plan.h"

#include <algorithm>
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
      for (const Task& task : plan.ranks[rank].tasks) acts += counts(rank, task) ? task.acts : 0;
    }
    total += acts;
  });
  return total;
}

template <class T>
Stretch append_to(std::vector<T>& stored, std::span<const T> items) {
  if (items.empty()) return {};
  const Stretch stretch{static_cast<std::uint32_t>(stored.size()), static_cast<std::uint32_t>(items.size())};
  std::ranges::copy(items, std::back_inserter(stored));  // For the usual one or two, `insert` is slower.
  return stretch;
}

}  // namespace

Compute store_kernel(RankPlan& rank, KernelId kernel, std::span<const BufferId> inputs,
                     std::span<const BufferId> outputs) {
  return {kernel, append_to(rank.operands, inputs), append_to(rank.operands, outputs)};
}

Compute store_kernel(RankPlan& rank, KernelId kernel, std::span<const BufferId> inputs, BufferId output) {
  return store_kernel(rank, kernel, inputs, {&output, output == none<BufferId> ? 0U : 1U});
}

Stretch store_ranges(RankPlan& rank, std::span<const ByteRange> ranges) {
  return append_to(rank.ranges.items, ranges);
}

Stretch store_splits(RankPlan& rank, std::span<const std::int64_t> splits) {
  return append_to(rank.splits, splits);
}

std::vector<ByteRange> ranges_in(const Plan& plan, Rank rank, BufferId buffer) {
  const std::span<const ByteRange> own = plan.ranks[rank].ranges_of(buffer);
  std::vector<ByteRange> ranges(own.begin(), own.end());
  if (ranges.empty())
    append_range(ranges, {.allocation = buffer, .length = plan.type_of(rank, buffer).bytes()});
  return ranges;
}

bool reinterprets(const Plan& plan, Rank rank, BufferId buffer) {
  return std::ranges::any_of(plan.ranks[rank].ranges_of(buffer), [&](const ByteRange& range) {
    return plan.type_of(rank, range.allocation).dtype != plan.type_of(rank, buffer).dtype;
  });
}

bool has_traffic(const Plan& plan, Traffic traffic) {
  return std::ranges::find(plan.channels, traffic, &Channel::traffic) != plan.channels.end();
}

std::uint64_t task_count(const Plan& plan) {
  std::uint64_t tasks = 0;
  for (const RankPlan& rank : plan.ranks) tasks += rank.tasks.size();
  return tasks;
}

std::uint64_t acts_per_step(const Plan& plan) {
  return count_acts(plan, [](Rank, const Task&) { return true; });
}

std::uint64_t work_per_step(const Plan& plan) {
  const bool may_connect = has_traffic(plan, Traffic::first_use);
  return count_acts(plan, [&](Rank rank, const Task& task) {
    return task.is_call() ? !may_connect || !plan.connects(rank, task)
                          : std::holds_alternative<Compute>(task.work);
  });
}

}  // namespace rehearse::detail
