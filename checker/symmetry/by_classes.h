#pragma once

#include <cstdint>
#include <string>

#include "checker/check.h"
#include "checker/timing.h"
#include "plan/cohorts.h"

// Judges a folded job without making each rank's tasks. A proof rests on these, and on nothing else:
//
// - Every call has a partner that agrees with it (`Ports`). So nothing mismatches.
// - The classes end under each model (`Classes`, `ClassRun`). Lanes have a fixed order and no call takes
// turns, so
//   every order of the whole job ends.
// - Each cohort's own edges keep its accesses apart, keep it within any limit on memory, and let no unwritten
//   bytes out if anything is fetched (own_edges.h). There is no reference to compare values with.
//
// Where one fails, the fault is shown on real ranks, or else there is an obstacle and no verdict.
namespace rehearse::detail {

OrObstacle<Result> check_by_classes(const FoldedJob& folded, const CheckOptions& options);

struct ClassSimulation {
  Result result;
  Timing timing;
  std::string digest;
  Journals journals;  // Only if they were asked for.
};

// The options have one assumption.
OrObstacle<ClassSimulation> simulate_by_classes(const FoldedJob& folded, const CheckOptions& options,
                                                std::uint64_t seed, bool keeps_journals);

}  // namespace rehearse::detail
