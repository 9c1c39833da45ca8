#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.h"

namespace rehearse::detail {

// What faults do to one rank's timing, in the unit of a kernel's cost. The simulator and the executor both
// ask here, so they inject the same delays. Faults of one type add up, and factors multiply.
class Delays {
 public:
  Delays(const Plan& plan, std::span<const Fault> faults, Rank rank, std::uint64_t seed);

  // When an act that has become ready at `ready` may start, counted from the start of the run.
  double start_time(TaskId task, std::uint32_t act, double ready) const;
  double slowdown() const { return slowdown_; }
  bool crashes_at(TaskId task, std::uint32_t act) const;

  bool has_slow_links() const { return !links_.empty(); }
  double link_to(Rank peer) const;
  // A rank's part in a collective is as late as its slowest link to another member.
  double link_to(const Group& group) const;

 private:
  const RankPlan* own_;
  Rank rank_;
  std::uint64_t seed_;
  double late_launch_ = 0;
  double late_start_ = 0;
  double jitter_ = 0;
  double slowdown_ = 1;
  std::vector<Fault> links_;
  std::vector<Fault> strikes_;  // Stalls and crashes.
};

}  // namespace rehearse::detail
