#pragma once

#include <map>
#include <vector>

#include "sim/cluster.h"
#include "sim/random_scheduler.h"

namespace rehearse::detail {

// Virtual time: a kernel takes its cost, and all else happens as soon as it can. The seed orders the
// moments that fall on one instant.
class TimedScheduler : public Scheduler {
 public:
  TimedScheduler(const Cluster& cluster, std::uint64_t seed);

  void offer(std::span<const Moment> moments) override;
  std::optional<Moment> next() override;

  double now() const { return now_; }
  // The share of all ranks' time so far in which they ran no kernel.
  double bubble() const;

 private:
  const Cluster& cluster_;
  RandomScheduler present_;
  std::map<double, std::vector<Moment>> future_;
  double now_ = 0;
  double busy_ = 0;
  Table<Rank, double> busy_until_;
};

}  // namespace rehearse::detail
