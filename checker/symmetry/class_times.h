#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/symmetry/class_run.h"
#include "checker/symmetry/lone_rank.h"
#include "checker/timing.h"

// What `sim` tells of a timed run of classes. Each rank has the journal of its class.
namespace rehearse::detail::symmetry {

// Nothing if the job's times depend on more than each rank's own costs and pace: links are shared by the
// ranks of a node, and chance treats each rank differently.
std::optional<Pace> pace_of(const Job& job, std::span<const Fault> faults, std::uint64_t seed);

struct ClassTimes {
  Timing timing;  // Without the costs of faults.
  std::string digest;
  Journals journals;
  std::vector<Finding> excesses;  // Of memory, one for each cohort at most.
};

ClassTimes times_of(const ClassRun& run, LoneRank& lone, bool keeps_journals);
double makespan_of(const ClassRun& run);

}  // namespace rehearse::detail::symmetry
