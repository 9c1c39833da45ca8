#pragma once

#include <vector>

#include "base/limits.h"
#include "record/flight_recorder/dump.h"

namespace rehearse::detail::dumps {

// A dump does not say whose it is, so this takes its rank from its path. It leaves one for each rank, in
// their order, and throws `InputError` if two different ones claim a rank.
void assign_ranks(std::vector<Dump>& dumps, const Limit& ranks);

}  // namespace rehearse::detail::dumps
