#pragma once

#include <cstdint>
#include <queue>
#include <vector>

#include "base/random.h"
#include "sim/prepared_plan.h"
#include "sim/schedulers/scheduler.h"

namespace rehearse::detail {

// Probabilistic concurrency testing (Burckhardt et al., ASPLOS 2010). Each ordered lane, and each task that
// is on none, is a thread with a random priority, and the highest that can move does. At `depth` - 1 random
// points, the thread that moves drops below all others. So one thread starves for long stretches, which a
// uniform choice almost never lets happen.
class PctScheduler : public Scheduler {
 public:
  PctScheduler(const PreparedPlan& prepared, std::uint64_t seed, std::uint32_t depth);

  void offer(std::span<const Moment> moments) override;
  std::optional<Moment> next() override;

 private:
  std::uint64_t thread_of(Moment moment) const;
  std::uint64_t priority_of(Moment moment) const;

  const PreparedPlan& prepared_;
  std::uint64_t seed_;
  std::vector<std::uint32_t> drop_points_;  // Counted in moments, the soonest last.
  std::vector<std::uint64_t> dropped_;      // Threads, the lowest last.
  std::uint32_t moments_ = 0;
  std::priority_queue<std::pair<std::uint64_t, Moment>> offers_;
};

}  // namespace rehearse::detail
