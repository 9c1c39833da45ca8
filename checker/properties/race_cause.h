#pragma once

#include "checker/order/conflicts.h"
#include "plan/causes/order.h"

namespace rehearse::detail {

// Names the two accesses and their memory, and chooses the remedy.
causes::Race race_of(const History& history, const Conflict& conflict);

}  // namespace rehearse::detail
