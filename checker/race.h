#pragma once

#include <vector>

#include "checker/history.h"
#include "checker/spoilage.h"

namespace rehearse::detail {

// Finds two accesses to one buffer, one of them a write, that some order lets overlap or change places.
// Every buffer with such a pair is spoilt, so the values of all the others are the same in every order.
std::vector<Evidence> find_races(const History& history, Spoilage& spoilage);

// Whether the rank's own edges and lanes keep all such accesses apart, whatever the other ranks do.
bool orders_its_own_accesses(const History& history, Rank rank);

}  // namespace rehearse::detail
