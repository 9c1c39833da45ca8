#include "plan/compiler/names.h"

#include <fmt/core.h>

#include <algorithm>

namespace rehearse::detail::compiler {
namespace {

const std::string* name_of_variable(const Graph::Node& node) {
  const auto* const input = std::get_if<Graph::Input>(&node.work);
  return input != nullptr && input->role == Graph::Role::variable ? &input->name : nullptr;
}

// `layer3.up.weight` and `layer3_up` lose their last word, but in `w_3` that word tells the layer.
std::string_view layer_in(std::string_view variable) {
  const std::size_t end = variable.find_last_of("._/");
  const bool is_whole =
      end == variable.npos || end == 0 || variable.find_first_of("0123456789", end) != variable.npos;
  return is_whole ? variable : variable.substr(0, end);
}

// A node outside any scope is in the layer of the last variable that it depends on.
Table<NodeId, std::string_view> layers_of(const Graph& graph) {
  Table<NodeId, std::size_t> last_variable_ends(graph.nodes.size(), 0);
  Table<NodeId, std::string_view> layers;
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    std::size_t& end = last_variable_ends[id];
    for (const NodeId operand : node.operands) end = std::max(end, last_variable_ends[operand]);
    if (name_of_variable(node)) end = index(id) + 1;
    if (node.origin != id) {
      layers.add(std::string_view(layers[node.origin]));
    } else {
      layers.add(!node.scope.empty() || end == 0
                     ? std::string_view(node.scope)
                     : layer_in(*name_of_variable(graph.nodes[id_at<NodeId>(end - 1)])));
    }
  }
  return layers;
}

// For each node on the way from a micro-batch's share of a gradient to the update, the variable that it is
// for.
Table<NodeId, const std::string*> variables_served(const Graph& graph) {
  Table<NodeId, const std::string*> served(graph.nodes.size(), nullptr);
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto id = id_at<NodeId>(position);
    const Graph::Node& node = graph.nodes[id];
    if (node.pass < Graph::Pass::backward_weight) continue;
    if (const std::string* const name = name_of_variable(graph.nodes[node.origin])) served[id] = name;
    for (const NodeId operand : node.operands) {
      const Graph::Node& earlier = graph.nodes[operand];
      // Such as the factor that clips all the gradients.
      const bool serves_loss = earlier.pass == Graph::Pass::update &&
                               graph.nodes[earlier.origin].timing == Graph::Timing::each_microbatch;
      if (earlier.pass >= Graph::Pass::backward_weight && !serves_loss) served[operand] = served[id];
    }
  }
  return served;
}

}  // namespace

Table<NodeId, std::string> names_of(const Graph& graph) {
  const Table<NodeId, std::string_view> layers = layers_of(graph);
  const Table<NodeId, const std::string*> served = variables_served(graph);
  const auto prefix_of = [&](NodeId id) {
    const Graph::Node& node = graph.nodes[id];
    if (node.pass == Graph::Pass::forward) return std::string(layers[id]);
    if (!served[id])
      return within_scope(layers[id], node.pass == Graph::Pass::update ? "update" : "backward");
    return within_scope(*served[id], name_of_variable(graph.nodes[node.origin]) ? "update" : "gradient");
  };
  Table<NodeId, std::string> names;
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    const auto* const op = std::get_if<Operator>(&node.work);
    if (const auto* const input = std::get_if<Graph::Input>(&node.work)) {
      names.add(input->name);
    } else if (std::holds_alternative<Graph::Move>(node.work)) {
      names.add(std::string(names[node.operands[0]]));
    } else {
      names.add(within_scope(prefix_of(id), fmt::format("{}_{}", op ? op->name : "accumulate", index(id))));
    }
  }
  return names;
}

}  // namespace rehearse::detail::compiler
