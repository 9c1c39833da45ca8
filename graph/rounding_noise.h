#pragma once

#include <cstdint>

#include "graph/eager.h"

// Runs of a graph that computes in 16 bits, as it might have been rounded in a plan. The disturbances of f32
// are many times any real error, which at 8 significant bits would excuse everything. These stay close to it.
namespace rehearse::detail {

// The nodes that depend on arithmetic in 16 bits, in this step or an earlier one, whatever their own dtypes.
Table<NodeId, bool> nodes_behind_half_arithmetic(const Graph& graph);

// Adds a few times the noise that another order of sums would. Runs 2k and 2k + 1 get opposite noise, so an
// element that is near a jump, such as that of `relu` or of the sign in Adam's step, crosses it in one of
// them. The graph must outlive the result.
Eager::Disturbance rounding_noise(const Graph& graph, std::size_t run);

}  // namespace rehearse::detail
