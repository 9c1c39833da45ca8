#pragma once

#include <vector>

#include "checker/history.h"
#include "checker/spoilage.h"

namespace rehearse::detail {

// Finds started calls that pair but disagree, and buffered data that nobody receives: the first on each link.
std::vector<Evidence> find_mismatches(const History& history, Spoilage& spoilage);

}  // namespace rehearse::detail
