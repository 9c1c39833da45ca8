#pragma once

#include "checker/check.h"

namespace rehearse::detail {

// Checks a plan and, if it is right, checks it again without each of its control edges in turn. Throws
// `InputError` for a program or a schedule, whose edges are not the user's to drop.
CheckOutcome check_edges(const Scenario& scenario, const CheckOptions& options);

// The sites of the plan's control edges, ascending. An edge across ranks is several that share one.
std::vector<SiteId> control_edges_of(const Plan& plan);
void drop_control_edge(Plan& plan, SiteId site);

}  // namespace rehearse::detail
