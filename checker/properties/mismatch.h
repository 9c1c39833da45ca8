#pragma once

#include <span>
#include <vector>

#include "checker/order/history.h"
#include "checker/taint.h"

namespace rehearse::detail {

// Finds started calls that pair but disagree, and buffered data that nobody receives: the first on each link.
// Only the `suspects` are looked at.
std::vector<Evidence> find_mismatches(const History& history, std::span<const MeetingId> suspects,
                                      Taint& taint);

// The meetings that can be at fault in some run: those that lack a party, or whose parties are not all alike.
std::vector<MeetingId> meetings_that_may_mismatch(const PreparedPlan& prepared);

}  // namespace rehearse::detail
