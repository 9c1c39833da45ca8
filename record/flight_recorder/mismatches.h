#pragma once

#include <vector>

#include "record/flight_recorder/standstill.h"

namespace rehearse::detail::dumps {

// The first call at which members disagree, for each group and each pair of ranks, the earliest first. Calls
// that finished count too: gloo adds ints to floats without a word.
std::vector<Diagnosis> find_logged_mismatches(const Logs& logs, const Standstill& standstill);

}  // namespace rehearse::detail::dumps
