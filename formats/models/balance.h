#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace rehearse::detail::model {

// An estimate, in arithmetic operations. It is never 0.
double cost_of_node(const Graph& graph, NodeId node);

// Cuts a sequence into `parts` runs so that the costliest is as cheap as it can be, and the rest are about
// even. Returns where each run after the first starts. A run is empty only if there are too few items.
std::vector<std::size_t> balanced_cuts(std::span<const double> costs, std::size_t parts);

}  // namespace rehearse::detail::model
