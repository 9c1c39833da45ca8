#pragma once

#include <cstdint>
#include <functional>

#include "plan/plan.h"

namespace rehearse::detail {

// How far some tasks of a repeating plan can get ahead of one another.
struct Skew {
  struct Member {
    Rank rank;
    TaskId task;
  };
  // None of them starts step k + `steps` before all have finished step k. So whatever they can do to one
  // another in a run of any length, they can do in a run of this many steps: without its earlier and later
  // steps, a run is still a run.
  std::uint32_t steps = 1;
  // If not, no such number was found, and `leader` still got ahead of `laggard` at the largest that was
  // tried.
  bool is_bounded = true;
  Member leader{};
  Member laggard{};
};

Skew skew_among(const Plan& plan, Model model, const std::function<bool(Rank, TaskId)>& is_member);

}  // namespace rehearse::detail
