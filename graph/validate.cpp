#include "graph/validate.h"

#include <algorithm>

#include "base/overloaded.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

void require(bool condition) {
  if (!condition) throw InputError("the logical graph is malformed");
}

void validate_node(const Graph& graph, NodeId id) {
  const Graph::Node& node = graph.nodes[id];
  check_type(node.type);
  require(graph.placements.has(node.placement));
  if (node.layout) check_layout(*node.layout, node.type.shape, graph.placements[node.placement].mesh);
  std::vector<TensorType> operands;
  for (const NodeId operand : node.operands) {
    require(operand < id);
    operands.push_back(graph.nodes[operand].type);
  }
  require(std::visit(Overloaded{[&](const Graph::Input& input) {
                                  return operands.empty() &&
                                         (!input.value || (input.value->dtype() == node.type.dtype &&
                                                           (input.value->shape().empty() ||
                                                            input.value->shape() == node.type.shape)));
                                },
                                [&](const Operator& op) { return result_type(op, operands) == node.type; },
                                [&](const auto&) { return operands == std::vector{node.type}; }},
                     node.work));
}

}  // namespace

void validate(const Graph& graph, std::uint32_t rank_count) {
  require(graph.steps > 0 && graph.microbatches > 0);
  for (const Placement& placement : graph.placements) check_placement(placement, rank_count);
  for (const NodeId node : graph.nodes.ids()) validate_node(graph, node);
  for (const Graph::Output& fetch : graph.fetches) require(graph.nodes.has(fetch.node));
  for (const Graph::Update& update : graph.updates) {
    require(graph.nodes.has(update.variable) && graph.nodes.has(update.value) &&
            graph.nodes[update.variable].type == graph.nodes[update.value].type);
  }
}

}  // namespace rehearse::detail
