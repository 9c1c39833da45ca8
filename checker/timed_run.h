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
TimedRun time_freely(const Job& job, const Cluster& cluster, const Joins& joins, std::uint64_t seed);

// The same in two steps, so that the run can be judged while it is timed. Its order need not be that of time.
TimedRun run_for_timing(const Job& job, const Cluster& cluster, const Joins& joins, std::uint64_t seed);
void finish_timing(const Cluster& cluster, const Joins& joins, TimedRun& timed);

// Just the recorded moments, in each rank's recorded order, each as early as that and the costs allow.
TimedRun time_as_recorded(const Job& job, const Cluster& cluster, const Joins& joins, std::uint64_t seed,
                          const Run& recorded);

}  // namespace rehearse::detail
