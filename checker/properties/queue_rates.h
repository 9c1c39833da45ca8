#pragma once

#include <cstdint>

#include "plan/finding.h"
#include "plan/plan.h"

namespace rehearse::detail {

// Whether the edge is a bounded queue that gets more items in a step than it loses.
bool overflows(const RankPlan& plan, EdgeId edge);

// For such a queue: a push, counted from the start of the run, that blocks even if every pop up to the end of
// its step has been made.
std::uint64_t surely_blocked_push(const RankPlan& plan, EdgeId edge);

// The hang of such a queue's producer at this push.
Finding queue_overflow(const Plan& plan, Rank rank, EdgeId edge, std::uint64_t push);

}  // namespace rehearse::detail
