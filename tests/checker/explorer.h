#pragma once

#include <optional>
#include <set>

#include "plan/finding.h"
#include "plan/plan.h"

namespace rehearse::detail {

// The plain way to the checker's answers: visit every state that any order reaches, and look. It knows
// nothing of happens-before, horizons or first causes. Gives which of `hang`, `race` and `tick_order` occur,
// or nothing if there are too many states.
std::optional<std::set<Kind>> explore_every_order(const Plan& plan, Model model);

}  // namespace rehearse::detail
