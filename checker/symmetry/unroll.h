#pragma once

#include <optional>

#include "plan/cohorts.h"

namespace rehearse::detail::symmetry {

// Makes each act of the outlines, over all of the plan's steps, a task of its own, so that they have the form
// that `Cohort` promises. Calls then have one type only if they also carry the same step and micro-batch.
//
// Nothing if a rank is stuck whatever the others do, or if its calls compete for a lane.
std::optional<FoldedJob> unrolled(const Plan& plan, std::vector<Cohort> outlines);

}  // namespace rehearse::detail::symmetry
