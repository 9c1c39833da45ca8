#pragma once

#include <cstdint>
#include <optional>

#include "checker/order/history.h"

namespace rehearse::detail {

// A hash of all that the other ranks and the reference can tell of one rank of a rank program: its calls,
// which of them wait for which, and what it sends and fetches as a function of what it receives. Two scripts
// with one behaviour can stand in for each other beside any other ranks.
//
// Nothing if that does not hold: if the run did not finish, or the rank relies on others to keep its own
// accesses apart.
std::optional<std::uint64_t> behaviour_of(const History& history, Rank rank);

}  // namespace rehearse::detail
