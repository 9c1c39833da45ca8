#pragma once

#include <cstdint>

#include "plan/job.h"
#include "sim/run.h"

namespace rehearse::detail {

// A run, and the simulated time of each moment that it has.
struct TimedRun {
  Run run;
  Table<Moment, double> times;
  double makespan = 0;
  double bubble = 0;
  bool follows_a_record = false;
};

// The run that `sim` makes with this seed.
TimedRun time_freely(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed);

// The same, except that its order need not be that of time.
TimedRun time_in_any_order(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                           std::uint64_t seed);

// Just the recorded moments, in each rank's recorded order, each as early as that and the costs allow.
TimedRun time_as_recorded(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                          std::uint64_t seed, const Run& recorded);

}  // namespace rehearse::detail
