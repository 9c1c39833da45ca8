#include <algorithm>
#include <map>
#include <set>

#include "base/overloaded.h"
#include "fuzz/cases.h"
#include "graph/graph_builder.h"

namespace rehearse::detail {
namespace {

// Axes of one length are taken to belong together, and so change together.
using Lengths = std::map<std::int64_t, std::int64_t>;

Shape resized(Shape shape, const Lengths& lengths) {
  for (std::int64_t& length : shape) length = lengths.contains(length) ? lengths.at(length) : length;
  return shape;
}

NodeId rebuilt_input(GraphBuilder& builder, const Graph::Input& input, TensorType type,
                     const Layout& layout) {
  if (input.role == Graph::Role::constant) return builder.constant(*input.value);
  if (input.role == Graph::Role::variable) return builder.variable(input.name, type, input.value, layout);
  if (!type.shape.empty()) type.shape[0] *= builder.graph().microbatches;
  return input.role == Graph::Role::feed ? builder.feed(input.name, type, layout)
                                         : builder.reader(input.name, type, layout);
}

// Throws `InputError` if some operator cannot take the new lengths.
Graph rebuilt(const Graph& graph, std::uint32_t ranks, const Lengths& lengths, ChoiceReader choices) {
  GraphBuilder builder(ranks, std::min(graph.steps, 3U), graph.microbatches);
  Table<PlacementId, PlacementId> placements;
  while (placements.size() < graph.placements.size())
    placements.add(builder.placement(some_placement(ranks, choices)));
  Table<NodeId, NodeId> ids;
  for (const Graph::Node& node : graph.nodes) {
    builder.context = {placements[node.placement], node.location, node.pass,
                       ids.has(node.origin) ? builder.node(ids[node.origin]).origin : none<NodeId>};
    std::vector<NodeId> operands = node.operands;
    for (NodeId& operand : operands) operand = ids[operand];
    const auto layout = [&](bool may_be_addends) {
      return some_layout(builder.graph().placements[builder.context.placement].mesh, node.type.shape.size(),
                         may_be_addends && is_real(node.type.dtype), choices);
    };
    ids.add(std::visit(
        Overloaded{[&](const Graph::Input& input) {
                     return rebuilt_input(
                         builder, input, {node.type.dtype, resized(node.type.shape, lengths)}, layout(false));
                   },
                   [&](Operator op) {
                     const auto shape = op.attributes.find("shape");
                     if (Shape* list =
                             shape == op.attributes.end() ? nullptr : std::get_if<Shape>(&shape->second))
                       *list = resized(*list, lengths);
                     return builder.apply(std::move(op), operands);
                   },
                   [&](const Graph::Move&) {
                     return node.layout ? builder.to(operands[0], layout(true)) : builder.here(operands[0]);
                   },
                   [&](const Graph::Accumulate&) { return builder.accumulate(operands[0]); }},
        node.work));
  }
  for (const Graph::Output& fetch : graph.fetches) {
    builder.context.location = fetch.location;
    builder.fetch(fetch.name, ids[fetch.node]);
  }
  for (const Graph::Update& update : graph.updates) builder.update(ids[update.variable], ids[update.value]);
  return std::move(builder).finish();
}

}  // namespace

Graph varied(const Graph& graph, std::uint32_t ranks, const Recipe& recipe) {
  constexpr std::size_t most_tries = 12;
  constexpr std::uint32_t longest = 9;
  Recipe::Row choices;
  for (const Recipe::Row& row : recipe.steps) choices.insert(choices.end(), row.begin(), row.end());
  std::set<std::int64_t, std::greater<>> in_inputs;
  for (const Graph::Node& node : graph.nodes) {
    if (std::holds_alternative<Graph::Input>(node.work))
      in_inputs.insert(node.type.shape.begin(), node.type.shape.end());
  }
  ChoiceReader settings(recipe.settings);
  Lengths lengths;
  Graph last = rebuilt(graph, ranks, lengths, ChoiceReader(choices));
  std::size_t tries = 0;
  for (const std::int64_t length : in_inputs) {
    const std::uint32_t wanted = settings.below(longest + 1);
    if (length <= 1 || wanted == 0 || ++tries > most_tries) continue;
    try {
      lengths[length] = wanted;
      last = rebuilt(graph, ranks, lengths, ChoiceReader(choices));
    } catch (const InputError&) {
      lengths.erase(length);
    }
  }
  return last;
}

}  // namespace rehearse::detail
