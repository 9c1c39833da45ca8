#pragma once

#include <vector>

#include "checker/order/history.h"
#include "checker/taint.h"

namespace rehearse::detail {

// Explains a run that is stuck or has lost a rank, with one finding for each first cause that no mismatch
// accounts for.
std::vector<Evidence> find_hangs(const History& history, const Taint& taint);

}  // namespace rehearse::detail
