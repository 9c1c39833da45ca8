#pragma once

#include <functional>
#include <optional>

#include "plan/job.h"

namespace rehearse::detail {

constexpr bool is_about_pairing(Kind kind) {
  return kind == Kind::hang || kind == Kind::mismatch || kind == Kind::wrong_value;
}

// Looks for one edit after which `is_right` accepts the job: a message redirected, or two neighbouring calls
// swapped. Either fault changes what pairs with what, so the plan as it stands says little about its own
// cause.
std::optional<Job> mended(const Job& job, const Finding& finding,
                          const std::function<bool(const Job&)>& is_right);

// Each takes the other's edges and its turn on a lane. Both keep their ids.
void swap_places(RankPlan& plan, TaskId a, TaskId b);

}  // namespace rehearse::detail
