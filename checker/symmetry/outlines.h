#pragma once

#include <optional>

#include "plan/cohorts.h"

// Finds the cohorts of a plan that is there in full, such as a compiled graph's or a recording's.
namespace rehearse::detail::symmetry {

// The rank as a cohort of its own, with its peers, groups and channels numbered in the order of their first
// use. Its tasks may act many times and be on any lanes. Its tags only tell the real ones apart.
Cohort cohort_of(const Plan& plan, Rank rank);

// Ranks with one *outline* share a cohort. An outline is all that decides whether calls pair and end: the
// tasks' lanes and edges, and each call with the size and the rate of what it carries. It leaves out what
// kernels compute and touch. Nothing if there are more cohorts than `most`.
std::optional<std::vector<Cohort>> cohorts_by_outline(const Plan& plan, std::size_t most);

}  // namespace rehearse::detail::symmetry
