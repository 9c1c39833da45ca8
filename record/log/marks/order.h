#pragma once

#include <vector>

#include "base/limits.h"
#include "plan/finding.h"
#include "record/log/marks/marks.h"

namespace rehearse::detail::call_log::marks {

// Whether any mark must follow another.
bool has_duties(const Marks& marks);

// Ticks, pops and firings that are not kept in order. It judges by happens-before, and not by the order that
// the run took.
std::vector<Finding> find_order_faults(const Marks& marks, const Plan& plan, const Limits& limits);

}  // namespace rehearse::detail::call_log::marks
