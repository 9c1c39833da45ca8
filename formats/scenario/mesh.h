#pragma once

#include "graph/layout.h"
#include "script/call.h"

namespace rehearse::detail {

// The call's first argument: a list of ranks, or such lists nested once more for each further mesh axis.
Placement placement_at(const script::Call& call, std::uint32_t rank_count);

}  // namespace rehearse::detail
