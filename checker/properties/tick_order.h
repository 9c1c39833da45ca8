#pragma once

#include <vector>

#include "checker/order/history.h"

namespace rehearse::detail {

struct TickFaults {
  std::vector<Evidence> found;
  bool may_depend_on_model = false;  // Some rank's own edges do not order its ticks.
};

bool has_ticks(const Plan& plan);

// On each rank and in each step, every order must have: launch, source tick, feeds and fetches, sink tick,
// finish. A role that a rank lacks is passed over. And an item must be pushed to a queue before it is popped.
TickFaults find_tick_faults(const History& history);

}  // namespace rehearse::detail
