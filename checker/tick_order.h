#pragma once

#include <vector>

#include "checker/history.h"

namespace rehearse::detail {

bool has_ticks(const Plan& plan);

// On each rank and in each step, every order must have: launch, source tick, feeds and fetches, sink tick,
// finish. A role that a rank lacks is passed over. And an item must be pushed to a queue before it is popped.
std::vector<Evidence> find_tick_faults(const History& history);

}  // namespace rehearse::detail
