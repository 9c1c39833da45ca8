#include <fmt/core.h>

#include "base/overloaded.h"
#include "formats/scenario/tasks/names.h"
#include "formats/scenario/tasks/words.h"
#include "formats/scenario/tasks/write_parts.h"

namespace rehearse::detail::tasks {
namespace {

std::string placement_variable(PlacementId placement) { return fmt::format("p{}", index(placement)); }

std::string elements_of(const Tensor& tensor) {
  return with_element_type(tensor.dtype(), [&]<class T>(T) {
    const auto element = [](T value) {
      return literal(static_cast<std::conditional_t<is_real(dtype_of<T>()), double, std::int64_t>>(value));
    };
    return tensor.shape().empty() ? element(tensor.values<T>()[0]) : list_of(tensor.values<T>(), element);
  });
}

CallText input_call(const Graph& graph, NodeId id, const Graph::Input& input) {
  const bool is_constant = input.role == Graph::Role::constant;
  CallText call(input_role_names[index(input.role)]);
  call.add(is_constant ? elements_of(*input.value) : literal(input.name)).add_type(whole_type(graph, id));
  if (is_constant) return call;
  if (input.value) call.add("init", elements_of(*input.value));
  return call.add("layout", literal(graph.nodes[id].layout.value()));
}

CallText node_call(const Graph& graph, NodeId id) {
  const Graph::Node& node = graph.nodes[id];
  const auto with_operands = [&](CallText call) {
    for (const NodeId operand : node.operands) call.add(variable_for(operand));
    return call;
  };
  CallText call =
      std::visit(Overloaded{[&](const Graph::Input& input) { return input_call(graph, id, input); },
                            [&](const Operator& op) -> CallText {
                              return with_operands(CallText("op").add(literal(op.name))).add_attributes(op);
                            },
                            [&](Graph::Move) {
                              CallText move = with_operands(CallText("move"));
                              return node.layout ? move.add("layout", literal(*node.layout)) : move;
                            },
                            [&](Graph::Accumulate) { return with_operands(CallText("accumulate")); }},
                 node.work);
  call.add("on", placement_variable(node.placement));
  if (node.pass != Graph::Pass::forward) call.add("phase", literal(pass_names[index(node.pass)]));
  if (node.origin != id) call.add("serves", variable_for(node.origin));
  return call;
}

}  // namespace

void write_reference_graph(Block block, const Graph& graph) {
  if (graph.placements.empty()) block.add("pass");
  for (const PlacementId id : graph.placements.ids())
    block.assign(placement_variable(id), CallText("placement").add(text_of(graph.placements[id])));
  for (const NodeId id : graph.nodes.ids()) block.assign(variable_for(id), node_call(graph, id));
  for (const Graph::Output& fetch : graph.fetches)
    block.add(CallText("fetch").add(literal(fetch.name)).add(variable_for(fetch.node)));
  for (const Graph::Update& update : graph.updates)
    block.add(CallText("update").add(variable_for(update.variable)).add(variable_for(update.value)));
}

}  // namespace rehearse::detail::tasks
