#include "plan/compiler/mirror.h"

#include <algorithm>

namespace rehearse::detail::compiler {
namespace {

bool is_backward(const Graph::Node& node) {
  return node.pass == Graph::Pass::backward_input || node.pass == Graph::Pass::backward_weight;
}

bool has_mirror(const Graph& graph, const Graph::Node& node) {
  return is_backward(node) && graph.nodes[node.origin].pass == Graph::Pass::forward &&
         graph.nodes[node.origin].placement == node.placement;
}

}  // namespace

Mirror::Mirror(const Graph& graph, const Table<NodeId, MeshSignature>& signatures)
    : graph_(graph), signatures_(signatures), gathers_shares_(graph.nodes.size(), false) {
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    const auto* const op = std::get_if<Operator>(&node.work);
    gathers_shares_[id] = is_backward(node) && (op == nullptr || op->name == "add") &&
                          std::ranges::all_of(node.operands, [&](NodeId operand) {
                            return is_gradient_of(operand, node.origin);
                          });
  }
}

// A gradient rule reads nothing of the backward pass but that gradient, and what it has made of it.
bool Mirror::is_gradient_of(NodeId operand, NodeId origin) const {
  const Graph::Node& node = graph_.nodes[operand];
  return is_backward(node) && (node.origin != origin || gathers_shares_[operand]) &&
         node.type.shape == graph_.nodes[origin].type.shape;
}

bool Mirror::fits(NodeId id, NodeId operand, std::size_t level, const MeshSignature& choice,
                  AxisLayout taken) const {
  const NodeId origin = graph_.nodes[id].origin;
  const MeshSignature& forward = signatures_[origin];
  const AxisLayout result = forward.result[level];
  // Where every rank did the same, a gradient may stay split or in addends, but nothing is scattered.
  if (result == AxisLayout::broadcast())
    return !taken.is_split() || signatures_[operand].result[level] != AxisLayout::partial();
  if (is_gradient_of(operand, origin)) {
    // Addends are added before they are reduced.
    if (gathers_shares_[id] && choice.result[level] == AxisLayout::partial()) return true;
    return taken == (result.is_split() ? result : AxisLayout::broadcast());
  }
  if (operand == origin) return !result.is_split() || taken == result;
  const std::vector<NodeId>& saved = graph_.nodes[origin].operands;
  bool was_taken = false;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (saved[i] != operand || forward.operands[i][level] == AxisLayout::partial()) continue;
    if (forward.operands[i][level] == taken) return true;
    was_taken = true;
  }
  return !was_taken;
}

int Mirror::departures(NodeId id, const MeshSignature& choice) const {
  const Graph::Node& node = graph_.nodes[id];
  if (!has_mirror(graph_, node)) return 0;
  int count = 0;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    for (std::size_t level = 0; level < choice.result.size(); ++level)
      count += fits(id, node.operands[i], level, choice, choice.operands[i][level]) ? 0 : 1;
  }
  return count;
}

bool Mirror::splits_result_alike(NodeId id, const MeshSignature& choice) const {
  const Graph::Node& node = graph_.nodes[id];
  if (!has_mirror(graph_, node)) return true;
  const Graph::Node& origin = graph_.nodes[node.origin];
  const auto like = std::ranges::find_if(
      origin.operands, [&](NodeId operand) { return graph_.nodes[operand].type.shape == node.type.shape; });
  if (like == origin.operands.end() || !std::holds_alternative<Operator>(origin.work)) return true;
  return std::ranges::equal(
      signatures_[node.origin].operands[like - origin.operands.begin()], choice.result,
      [](AxisLayout forward, AxisLayout own) { return !forward.is_split() || own == forward; });
}

}  // namespace rehearse::detail::compiler
