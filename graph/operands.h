#pragma once

#include <vector>

#include "graph/graph.h"

namespace rehearse::detail {

inline std::vector<TensorType> operand_types(const Graph& graph, const Graph::Node& node) {
  std::vector<TensorType> types;
  types.reserve(node.operands.size());
  for (const NodeId operand : node.operands) types.push_back(graph.nodes[operand].type);
  return types;
}

inline std::vector<TensorType> operand_types(const Graph& graph, NodeId node) {
  return operand_types(graph, graph.nodes[node]);
}

// Only a move can.
inline bool crosses_placements(const Graph& graph, const Graph::Node& node) {
  return !node.operands.empty() && graph.nodes[node.operands[0]].placement != node.placement;
}

}  // namespace rehearse::detail
