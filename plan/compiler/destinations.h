#pragma once

#include <optional>

#include "graph/graph.h"

namespace rehearse::detail::compiler {

// For each gradient that is summed over the micro-batches, and each value made of such sums: the layout from
// which it reaches its variable's with no further communication.
Table<NodeId, std::optional<Layout>> gradient_destinations(const Graph& graph);

}  // namespace rehearse::detail::compiler
