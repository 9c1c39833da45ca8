#pragma once

#include "checker/check.h"

namespace rehearse::detail {

// Checks a plan and, if it is right, checks it again without each of its control edges in turn. Throws
// `InputError` for a program or a schedule, whose edges are not the user's to drop.
CheckOutcome check_edges(const Scenario& scenario, const CheckOptions& options);

}  // namespace rehearse::detail
