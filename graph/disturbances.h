#pragma once

#include <cstdint>

#include "graph/eager.h"

// Ways to run a graph as it might have been rounded if its sums were taken in another order. They
// leave values of 16 bits to `graph/rounding_noise.h`.
namespace rehearse::detail {

// Changes the last bits of every real value at random.
Eager::Disturbance shaking(std::uint64_t seed);

// Where a result or its gradient jumps, as that of `floor` or `relu` does, chance may leave an element on one
// side of the jump in every shaken run. This moves the operands of such operators a little up, or else down,
// so that each element near a jump crosses it in one of the two runs.
Eager::Disturbance nudging(const Graph& graph, bool upwards);

}  // namespace rehearse::detail
