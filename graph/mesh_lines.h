#pragma once

#include <vector>

#include "graph/layout.h"

namespace rehearse::detail {

// The positions that differ only on one mesh axis, each list in the order of its ranks.
std::vector<std::vector<std::size_t>> lines_of(const Placement& placement, std::size_t level);

}  // namespace rehearse::detail
