#pragma once

#include <optional>

#include "plan/finding.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

struct Expansion {
  Schedule schedule;
  // Where PyTorch would give up, if the actions that are there wait for each other. The schedule is then
  // finished regardless, with each receive that never came just before its consumer, so it shows the hang.
  std::optional<Finding> cycle;
};

// Adds to a compute-only schedule the cells that PyTorch adds, in the same places.
Expansion expand(Schedule compute_only);

}  // namespace rehearse::detail
