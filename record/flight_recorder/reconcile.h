#pragma once

#include <vector>

#include "record/flight_recorder/dump.h"

namespace rehearse::detail::dumps {

// Settles what one log leaves open and only the logs of a whole group can tell: which of a hook's entries
// repeat the backend's, which messages are left over from finished batches, and how old releases' numbers
// line up.
void reconcile(std::vector<Dump>& dumps);

}  // namespace rehearse::detail::dumps
