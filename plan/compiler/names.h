#pragma once

#include <string>

#include "graph/graph.h"

namespace rehearse::detail::compiler {

// What tasks and buffers are called: a node's layer, its pass, its operator and its number, as in
// `layer3.attention.backward.matmul_90`. An input has its own name, and a move that of what it moves.
Table<NodeId, std::string> names_of(const Graph& graph);

}  // namespace rehearse::detail::compiler
