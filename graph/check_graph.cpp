#include "graph/check_graph.h"

#include "base/overloaded.h"
#include "graph/graph_builder.h"

namespace rehearse::detail {
namespace {

void require(bool condition) {
  if (!condition) throw InputError("the logical graph is inconsistent");
}

void repeat_input(GraphBuilder& builder, const Graph& graph, NodeId id, const Graph::Input& input) {
  const Graph::Node& node = graph.nodes[id];
  require(node.layout && (node.type.shape.empty() || node.type.shape[0] <= INT64_MAX / graph.microbatches));
  const TensorType type = whole_type(graph, id);
  if (input.role == Graph::Role::feed) builder.feed(input.name, type, *node.layout);
  if (input.role == Graph::Role::reader) builder.reader(input.name, type, *node.layout);
  if (input.role == Graph::Role::variable) builder.variable(input.name, type, input.value, *node.layout);
  if (input.role == Graph::Role::constant && input.value) builder.constant(*input.value);
}

void repeat_node(GraphBuilder& builder, const Graph& graph, NodeId id) {
  const Graph::Node& node = graph.nodes[id];
  require(graph.placements.has(node.placement) && node.pass <= Graph::Pass::update && node.origin <= id);
  require(std::ranges::all_of(node.operands, [&](NodeId operand) { return operand < id; }));
  check_type(node.type);
  const auto only_operand = [&] {
    require(node.operands.size() == 1);
    return node.operands[0];
  };
  builder.context = {node.placement, node.location, node.pass, node.origin, node.scope, node.block};
  std::visit(Overloaded{[&](const Graph::Input& input) { repeat_input(builder, graph, id, input); },
                        [&](const Operator& op) { builder.apply(op, node.operands); },
                        [&](Graph::Move) {
                          node.layout ? builder.to(only_operand(), *node.layout)
                                      : builder.here(only_operand());
                        },
                        [&](Graph::Accumulate) { builder.accumulate(only_operand()); }},
             node.work);
  require(builder.graph().nodes.size() == index(id) + 1);
  // An operator is stored as it is given, and one with a NaN among its attributes does not equal itself.
  Graph::Node repeated = builder.node(id);
  Graph::Node original = node;
  if (std::holds_alternative<Operator>(node.work)) repeated.work = original.work = Operator{};
  // A model may give a feed a value for when it is not fed.
  if (auto* const input = std::get_if<Graph::Input>(&original.work);
      input && input->role == Graph::Role::feed && input->value &&
      input->value->type() == whole_type(graph, id))
    input->value = {};
  require(repeated == original);
}

}  // namespace

void check_graph(const Graph& graph, std::uint32_t rank_count) {
  GraphBuilder builder(rank_count, graph.steps, graph.microbatches);
  for (const PlacementId id : graph.placements.ids()) require(builder.placement(graph.placements[id]) == id);
  for (const NodeId id : graph.nodes.ids()) repeat_node(builder, graph, id);
  for (const Graph::Output& fetch : graph.fetches) {
    require(graph.nodes.has(fetch.node));
    builder.fetch(fetch.name, fetch.node);
  }
  for (const Graph::Update& update : graph.updates) {
    require(graph.nodes.has(update.variable) && graph.nodes.has(update.value));
    builder.update(update.variable, update.value);
  }
  require(builder.graph().nodes.size() == graph.nodes.size() && builder.graph().updates == graph.updates);
}

}  // namespace rehearse::detail
