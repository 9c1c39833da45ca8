#pragma once

#include <memory>
#include <vector>

#include "checker/costs/memory_uses.h"
#include "checker/costs/traffic.h"
#include "sim/timing/timed_run.h"

namespace rehearse::detail {

// Where a finished run's memory and time go. A list is empty where it does not apply.
struct Breakdown {
  std::vector<BytesByUse> peaks;     // By rank, for a graph.
  std::vector<AxisTraffic> traffic;  // For a graph.
  std::vector<double> exposed;       // By rank, on a cluster.
};

// Null if nothing applies.
std::shared_ptr<const Breakdown> breakdown_of(const Job& job, const PreparedPlan& prepared,
                                              const TimedRun& timed);

}  // namespace rehearse::detail
