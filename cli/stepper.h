#pragma once

#include <vector>

#include "commands/playback.h"

namespace rehearse::detail {

// Walks through a run from this event on, with one command from standard input for each step. Once the input
// ends, it lists the remaining events. It shows `ranks` or, if there are none, the rank of each event.
void step_through(const Playback& playback, std::size_t event, const std::vector<Rank>& ranks);

}  // namespace rehearse::detail
