#include "graph/updates.h"

namespace rehearse::detail {

NodeId behind_moves(const Graph& graph, NodeId node) {
  while (std::holds_alternative<Graph::Move>(graph.nodes[node].work)) node = graph.nodes[node].operands[0];
  return node;
}

std::optional<Increment> increment_of(const Graph& graph, const Graph::Update& update) {
  const Graph::Node& sum = graph.nodes[behind_moves(graph, update.value)];
  const auto* const op = std::get_if<Operator>(&sum.work);
  const bool adds = op != nullptr && (op->name == "weighted_sum" || op->name == "add" || op->name == "sub");
  if (!adds || sum.operands.size() != 2) return std::nullopt;
  for (std::size_t position = 0; position < 2; ++position) {
    const NodeId addend = sum.operands[position];
    const bool is_computed =
        !std::holds_alternative<Graph::Input>(graph.nodes[behind_moves(graph, addend)].work);
    if (is_computed && graph.nodes[addend].type == sum.type &&
        behind_moves(graph, sum.operands[1 - position]) == update.variable)
      return Increment{op, addend, position};
  }
  return std::nullopt;
}

}  // namespace rehearse::detail
