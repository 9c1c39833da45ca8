#pragma once

#include <cstdint>

#include "checker/order/history.h"

namespace rehearse::detail {

// A bound on what the rank holds in any order, found in one pass from its own edges. It is near the truth
// where one ordered lane sets the pace, as a compiled graph's stream does.
std::uint64_t bound_on_peak(const History& history, Rank rank);

// Whether its own edges let the rank use no memory in the run's last step until it is done with the first. A
// bound for this run then holds for any number of steps.
bool ends_first_step_before_last(const History& history, Rank rank);

}  // namespace rehearse::detail
