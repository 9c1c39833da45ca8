#pragma once

#include <cstdint>

#include "plan/plan.h"
#include "runtime/event.h"

namespace rehearse::detail {

// The most that a rank holds at once. A value is held from the start of its first use to the finish of its
// last.
struct Peaks {
  std::uint64_t live = 0;  // Activations.
  std::uint64_t bytes = 0;
};

Peaks peaks_of(const Plan& plan, Rank rank, std::span<const Event> journal);

}  // namespace rehearse::detail
