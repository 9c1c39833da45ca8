#pragma once

#include "fuzz/properties.h"

namespace rehearse::detail {

// Holds what classes of ranks show of a rank program against the job in full, however small that is.
std::optional<Breach> first_breach_of_classes(const Scenario& scenario, std::uint64_t seed, Tally& tally);

}  // namespace rehearse::detail
