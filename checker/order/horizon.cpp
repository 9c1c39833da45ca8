#include "checker/order/horizon.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "checker/properties/queue_rates.h"

namespace rehearse::detail {
namespace {

// State needs two steps to be read back, and a third shows that it is not stuck at its first update.
constexpr std::uint64_t fewest_steps = 3;
// How long a run may get just to show a queue's overflow happening.
constexpr std::uint64_t most_acts_for_a_queue = 1'000'000;

}  // namespace

void extend_to_horizon(Job& job, const Limit& tasks) {
  Plan& plan = job.plan;
  if (!plan.repeats) return;
  const std::uint64_t acts = std::max<std::uint64_t>(acts_per_step(plan), 1);
  std::uint64_t steps = fewest_steps;
  for (const Rank rank : plan.ranks.ids()) {
    const RankPlan& own = plan.ranks[rank];
    for (const Buffer& buffer : own.buffers) {
      const std::uint64_t until_reused = (std::uint64_t{buffer.slots} + buffer.rate - 1) / buffer.rate + 1;
      if (until_reused > std::max(fewest_steps, tasks.most / acts)) {
        throw InputError(
            plan.place_of(buffer.site),
            tasks.refusal(fmt::format("a run of {}, to reuse this buffer,", counted(until_reused, "step"))));
      }
      steps = std::max(steps, until_reused);
    }
    for (const EdgeId edge : own.edges.ids()) {
      if (!overflows(own, edge)) continue;
      const std::uint64_t push = surely_blocked_push(own, edge);
      const std::uint64_t until_full = push / own.tasks[own.edges[edge].from].acts + 1;
      if (until_full <= std::min(most_acts_for_a_queue, tasks.most) / acts) {
        steps = std::max(steps, until_full);
      } else {
        job.findings.push_back(queue_overflow(plan, rank, edge, push));
      }
    }
  }
  for (const Fault& fault : plan.faults) {
    if (fault.halts() && fault.task != none<TaskId>)
      steps = std::max<std::uint64_t>(steps, fault.act / plan.ranks[fault.rank].tasks[fault.task].acts + 1);
  }
  plan.steps = static_cast<std::uint32_t>(steps);
}

void require_within(const Plan& plan, const Limit& tasks) {
  if (acts_per_step(plan) * plan.steps <= tasks.most) return;
  throw InputError({plan.sources.empty() ? nullptr : plan.sources[SourceId{0}], {}},
                   tasks.refusal(fmt::format("a run of {}", counted(plan.steps, "step"))));
}

}  // namespace rehearse::detail
