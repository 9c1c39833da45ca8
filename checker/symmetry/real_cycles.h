#pragma once

#include <cstdint>
#include <vector>

#include "checker/symmetry/class_run.h"
#include "checker/symmetry/lone_rank.h"
#include "plan/causes/hang.h"

// A cycle among classes may close only after many turns among real ranks, so waits are followed on those.
namespace rehearse::detail::symmetry {

struct Hop {
  Spot spot;
  causes::Why why;  // It waits for the next, and the last for the first.
};
using Cycle = std::vector<Hop>;

// Of a run that has not ended: the cycles for which the first few cohorts that are stuck wait.
std::vector<Cycle> cycles_in(const ClassRun& run);
std::uint32_t stuck_ranks_in(const ClassRun& run);

// For a cycle of more ranks than are worth checking in full. It lists the links at its two ends.
Finding long_cycle_finding(const Ports& ports, LoneRank& lone, const Cycle& cycle);

}  // namespace rehearse::detail::symmetry
