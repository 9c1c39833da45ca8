#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.h"

namespace rehearse::detail {

// The node whose value this one has: a move stands for its operand.
NodeId behind_moves(const Graph& graph, NodeId node);

// An update of the form `variable + addend`, with any signs and constant weights. An optimizer's gradient is
// such an addend, to the variable itself or to a running sum.
struct Increment {
  const Operator* op;
  NodeId addend;
  std::size_t position;  // Of the addend among the two operands.
};

std::optional<Increment> increment_of(const Graph& graph, const Graph::Update& update);

}  // namespace rehearse::detail
