#pragma once

#include "fuzz/properties.h"

namespace rehearse::detail {

// Holds what classes prove of a plan in full against the usual checkers, also with a fault planted on one
// rank.
std::optional<Breach> first_breach_of_outlines(const Scenario& scenario, std::uint64_t seed, Tally& tally);

}  // namespace rehearse::detail
