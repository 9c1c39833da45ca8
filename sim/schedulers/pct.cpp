#include "sim/schedulers/pct.h"

#include <algorithm>
#include <functional>

namespace rehearse::detail {
namespace {

// Only the threads that were dropped lie below this.
constexpr std::uint64_t lowest_first_priority = std::uint64_t{1} << 63U;

}  // namespace

PctScheduler::PctScheduler(const PreparedPlan& prepared, std::uint64_t seed, std::uint32_t depth)
    : prepared_(prepared), seed_(seed) {
  Random random(seed);
  const auto moments = static_cast<std::uint32_t>(2 * prepared.acts.size() + 1);
  for (std::uint32_t point = 1; point < depth; ++point) drop_points_.push_back(random.below(moments));
  std::ranges::sort(drop_points_, std::greater());
}

void PctScheduler::offer(std::span<const Moment> moments) {
  for (const Moment moment : moments) offers_.emplace(priority_of(moment), moment);
}

std::optional<Moment> PctScheduler::next() {
  while (!offers_.empty()) {
    const auto [priority, moment] = offers_.top();
    offers_.pop();
    if (!drop_points_.empty() && drop_points_.back() <= moments_) {
      drop_points_.pop_back();
      dropped_.push_back(thread_of(moment));
    }
    if (priority == priority_of(moment)) {
      ++moments_;
      return moment;
    }
    offer({&moment, 1});
  }
  return std::nullopt;
}

std::uint64_t PctScheduler::thread_of(Moment moment) const {
  const Act& act = prepared_.acts[act_of(moment)];
  const RankPlan& plan = prepared_.plan.ranks[act.rank];
  const LaneId lane = plan.tasks[act.task].lane;
  const TaskId first =
      lane != none<LaneId> && plan.lanes[lane].is_ordered() ? plan.lanes[lane].order[0] : act.task;
  return std::uint64_t{index(act.rank)} << 32U | index(first);
}

std::uint64_t PctScheduler::priority_of(Moment moment) const {
  const std::uint64_t thread = thread_of(moment);
  const auto drop = std::find(dropped_.rbegin(), dropped_.rend(), thread);
  if (drop == dropped_.rend()) return mix(seed_, thread) | lowest_first_priority;
  return lowest_first_priority - static_cast<std::uint64_t>(dropped_.rend() - drop);
}

}  // namespace rehearse::detail
