#pragma once

#include <optional>

#include "checker/search/budget.h"
#include "sim/run.h"

namespace rehearse::detail {

struct HangSearch {
  std::optional<Run> hang;
  bool is_complete = false;  // It found a hang, or showed that there is none.
  Effort effort;
};

// Looks for an order of turns that hangs. Only the systematic search can prove that there is none, but it can
// be lost in a corner for ever, so seeded random and PCT runs go beside it. Unless the allowance has a
// deadline, the outcome does not depend on `threads`.
HangSearch search_for_hang(const PreparedPlan& prepared, const Joins& joins, const Allowance& allowance,
                           std::uint32_t threads, const Progress& progress);

// The run that the search draws for this seed.
Run random_run(const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed);

}  // namespace rehearse::detail
