#pragma once

#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// Compares who fetches each output with who owns it. No order and no model changes that.
std::vector<Finding> find_ownership_faults(const Plan& plan, const ReferenceProgram& reference);

}  // namespace rehearse::detail
