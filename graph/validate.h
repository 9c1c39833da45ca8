#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace rehearse::detail {

// For a graph that `GraphBuilder` did not make, such as one from a file. Throws `InputError` unless its ids,
// types and layouts are consistent.
void validate(const Graph& graph, std::uint32_t rank_count);

}  // namespace rehearse::detail
