#pragma once

#include <optional>

#include "checker/remarks.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// Looks for collectives of NCCL's groups that the hosts issue in orders that no single order agrees with. It
// takes one pass, where the search under `one_call_at_a_time` that decides whether that can hang may take
// long.
std::optional<remarks::OppositeOrders> find_opposite_orders(const PreparedPlan& prepared);

}  // namespace rehearse::detail
