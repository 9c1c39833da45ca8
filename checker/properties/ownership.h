#pragma once

#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// Compares who fetches each output with who owns it, and for a graph who feeds each input. A placement
// decides that, never whether a part has elements. No order and no model changes it.
std::vector<Finding> find_ownership_faults(const Job& job);

}  // namespace rehearse::detail
