#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace rehearse::detail {

enum class Family : std::uint8_t {
  dropped_edge,
  loosened_order,  // A deeper edge, a slot fewer, or two calls that change places.
  swapped_slice,
  wrong_owner,
};

// One small edit of one rank's plan. It may leave the plan malformed.
struct Mutant {
  Family family;
  Rank rank;
  std::string what;
  std::function<void(Plan&, RankPlan&)> edit;
};

std::vector<Mutant> mutants_of(const Plan& compiled);

}  // namespace rehearse::detail
