#pragma once

#include "sim/prepared_plan.h"

namespace rehearse::detail {

// For each rank of a finished run, how long it runs no kernel while a transfer of its own is under way. To
// wait for a partner that has not yet made its call is part of the bubble, and not of this.
std::vector<double> exposed_communication(const PreparedPlan& prepared, const Table<Moment, double>& times);

}  // namespace rehearse::detail
