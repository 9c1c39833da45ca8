#pragma once

#include <vector>

#include "record/flight_recorder/standstill.h"

namespace rehearse::detail::dumps {

// Each rank's oldest open call needs the next rank, and the last one's needs the first.
using Cycle = std::vector<Stay>;

// A short cycle from each knot of these ranks' oldest open calls.
std::vector<Cycle> find_cycles(const Standstill& standstill, const Table<Rank, bool>& waits);

// The cycle's ranks, with those that stand just as they do. Of two unequal sides, the smaller, unless ranks
// without a dump could even them.
std::vector<Rank> culprits_of(const Logs& logs, const Standstill& standstill, const Cycle& cycle);

// In the words of `check`.
Diagnosis explain_cycle(const Logs& logs, const Standstill& standstill, const Cycle& cycle);

}  // namespace rehearse::detail::dumps
