#pragma once

#include <span>
#include <vector>

#include "checker/order/history.h"
#include "checker/taint.h"

namespace rehearse::detail {

// Finds two accesses to one buffer, one of them a write, that some order lets overlap or change places.
// Every buffer with such a pair is tainted, so the values of all the others are the same in every order.
std::vector<Evidence> find_races(const History& history, std::span<const Rank> suspects, Taint& taint);

// The ranks that may have a race, because their own edges and lanes do not rule it out. If the run finished,
// these are the same for every run of the plan, under every model.
std::vector<Rank> ranks_that_may_race(const History& history);

// Whether the rank's own edges and lanes keep all such accesses apart, whatever the other ranks do.
bool orders_its_own_accesses(const History& history, Rank rank);

}  // namespace rehearse::detail
