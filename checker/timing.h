#pragma once

#include <memory>
#include <vector>

#include "plan/fault_text.h"
#include "sim/peaks.h"

namespace rehearse::detail {

// How much sooner a timed run would end without one fault.
struct FaultCost {
  PlacedFault fault;
  double added = 0;
};

struct Breakdown;
struct CriticalPath;

struct Timing {
  double makespan = 0;
  double bubble = 0;
  std::vector<Peaks> ranks;
  double makespan_without_faults = 0;
  std::vector<FaultCost> faults;
  bool is_in_seconds = false;  // Else in the unit of costs.
  std::shared_ptr<const CriticalPath> critical_path;
  std::shared_ptr<const Breakdown> breakdown;
};

}  // namespace rehearse::detail
