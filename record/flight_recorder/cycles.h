#pragma once

#include <vector>

#include "record/flight_recorder/diagnosis.h"

namespace rehearse::detail::dumps {

// Each rank's oldest open call needs the next rank, and the last one's needs the first.
using Cycle = std::vector<Stay>;

// Blames the cycle's ranks, with those that stand just as they do. Of two unequal sides it blames the
// smaller, unless ranks without a dump could even them.
Diagnosis diagnosis_of(const Logs& logs, const Standstill& standstill, const Cycle& cycle);

}  // namespace rehearse::detail::dumps
