#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace rehearse::detail {

// For a graph that was read from a file: throws unless `GraphBuilder` could have made it.
void check_graph(const Graph& graph, std::uint32_t rank_count);

}  // namespace rehearse::detail
