#pragma once

#include <vector>

#include "checker/order/history.h"
#include "checker/taint.h"

namespace rehearse::detail {

// In a plan of actors, finds an act that gets the value of another step or micro-batch, or one that is not
// complete yet. What it misread is tainted.
std::vector<Finding> find_misdated_values(const History& history, Taint& taint);

}  // namespace rehearse::detail
