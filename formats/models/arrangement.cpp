#include "formats/models/arrangement.h"

#include <fmt/core.h>

#include "base/text.h"
#include "formats/models/balance.h"

namespace rehearse::detail::model {
namespace {

bool is_model_work(const Graph::Node& node) {
  return node.timing == Graph::Timing::each_microbatch && !node.operands.empty();
}

// Both return the model's nodes at which the later stages start, by position.
std::vector<std::size_t> starts_by_cost(const Translation& translation, const Table<NodeId, bool>& needed,
                                        std::size_t stages) {
  const Graph& graph = translation.graph();
  std::vector<std::size_t> makers;
  std::vector<double> costs;
  for (const NodeId id : graph.nodes.ids()) {
    if (!needed[id] || !is_model_work(graph.nodes[id])) continue;
    if (makers.empty() || makers.back() != translation.maker_of(id)) {
      makers.push_back(translation.maker_of(id));
      costs.push_back(0);
    }
    costs.back() += cost_of_node(graph, id);
  }
  makers.push_back(translation.model().nodes.size());
  std::vector<std::size_t> starts = balanced_cuts(costs, stages);
  for (std::size_t& start : starts) start = makers[start];
  return starts;
}

// Exporters hoist constants to the top, so a node that no input reaches says nothing about where a layer
// starts.
std::vector<std::size_t> starts_by_name(const Translation& translation, std::span<const Pattern> cuts) {
  const std::vector<Node>& nodes = translation.model().nodes;
  std::vector<std::size_t> starts;
  for (const Pattern& cut : cuts) {
    const auto found = std::ranges::find_if(nodes, [&](const Node& node) {
      return std::ranges::any_of(node.outputs, [&](const std::string& output) {
        return !output.empty() && (cut.matches(node.name) || cut.matches(output)) &&
               translation.graph().nodes[translation.values().at(output)].timing ==
                   Graph::Timing::each_microbatch;
      });
    });
    if (found == nodes.end())
      throw InputError(
          cut.place,
          fmt::format("{} matches the name or output of no node that depends on an input", ticked(cut.text)));
    const std::size_t start = found - nodes.begin();
    if (!starts.empty() && start <= starts.back())
      throw InputError(cut.place,
                       fmt::format("{} first matches {}, which does not come after the cut before it",
                                   ticked(cut.text), translation.describe(start)));
    starts.push_back(start);
  }
  return starts;
}

using NamedNode = std::pair<std::string, NodeId>;

// Exporters give many weights mere numbers, so a weight also goes by `NODE:K` where it is input K of a named
// node.
std::vector<NamedNode> names_for_layouts(const Translation& translation) {
  std::vector<NamedNode> named(translation.values().begin(), translation.values().end());
  for (const Node& node : translation.model().nodes) {
    for (std::size_t position = 0; position < node.inputs.size() && !node.name.empty(); ++position) {
      if (node.inputs[position].empty()) continue;
      const NodeId id = translation.values().at(node.inputs[position]);
      const auto* const input = std::get_if<Graph::Input>(&translation.graph().nodes[id].work);
      if (input && input->role == Graph::Role::variable)
        named.emplace_back(fmt::format("{}:{}", node.name, position), id);
    }
  }
  return named;
}

}  // namespace

// Names hold brackets and backslashes, which `fnmatch` would take for its own.
bool Pattern::matches(std::string_view name) const {
  std::string_view rest = text;
  std::size_t star = rest.find('*');
  if (star == std::string_view::npos) return name == rest;
  if (!name.starts_with(rest.substr(0, star))) return false;
  for (; star != std::string_view::npos; star = rest.find('*')) {
    const std::size_t found = name.find(rest.substr(0, star));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + star);
    rest.remove_prefix(star + 1);
  }
  return name.ends_with(rest);
}

Placement placement_of_stage(const Arrangement& arrangement, std::uint32_t stage) {
  const std::uint32_t size = arrangement.data * arrangement.tensor;
  Placement placement{arrangement.data > 1 && arrangement.tensor > 1
                          ? Shape{arrangement.data, arrangement.tensor}
                          : Shape{size}};
  const std::uint32_t first = stage % (arrangement.rank_count / size) * size;
  for (std::uint32_t rank = first; rank < first + size; ++rank) placement.ranks.push_back(Rank{rank});
  return placement;
}

Table<NodeId, std::uint32_t> stages_of_nodes(const Translation& translation,
                                             const Table<NodeId, bool>& needed,
                                             const Arrangement& arrangement) {
  const Graph& graph = translation.graph();
  const std::vector<std::size_t> starts = arrangement.cuts.empty()
                                              ? starts_by_cost(translation, needed, arrangement.stages)
                                              : starts_by_name(translation, arrangement.cuts);
  Table<NodeId, std::uint32_t> stages(graph.nodes.size(), arrangement.stages - 1);
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto id = id_at<NodeId>(position);
    if (!needed[id]) continue;
    if (is_model_work(graph.nodes[id]))
      stages[id] = std::ranges::upper_bound(starts, translation.maker_of(id)) - starts.begin();
    for (const NodeId operand : graph.nodes[id].operands)
      stages[operand] = std::min(stages[operand], stages[id]);
  }
  return stages;
}

Table<NodeId, const LayoutRule*> rules_of_nodes(const Translation& translation,
                                                const Arrangement& arrangement) {
  Table<NodeId, const LayoutRule*> rules(translation.graph().nodes.size());
  if (arrangement.layouts.empty()) return rules;
  const std::vector<NamedNode> named = names_for_layouts(translation);
  for (const LayoutRule& rule : arrangement.layouts) {
    bool matches = false;
    for (const auto& [name, node] : named) {
      if (!rule.names.matches(name)) continue;
      matches = true;
      if (!rules[node]) rules[node] = &rule;
    }
    if (matches) continue;
    std::vector<std::string_view> names(named.size());
    std::ranges::transform(named, names.begin(), &NamedNode::first);
    throw InputError(rule.names.place,
                     fmt::format("{} matches no input, weight or output of a node{}", ticked(rule.names.text),
                                 suggestion(rule.names.text, names)));
  }
  return rules;
}

Layout layout_on_mesh(const Arrangement& arrangement, const LayoutRule* rule, bool holds_rows) {
  Layout layout{holds_rows && arrangement.data > 1 ? AxisLayout::split(0) : AxisLayout::broadcast(),
                AxisLayout::broadcast()};
  const std::size_t innermost = arrangement.tensor > 1 ? 1 : 0;
  if (rule && rule->layout.size() == 1) layout[innermost] = rule->layout[0];
  if (rule && rule->layout.size() == 2) layout = rule->layout;
  return arrangement.data > 1 && arrangement.tensor > 1 ? layout : Layout{layout[innermost]};
}

}  // namespace rehearse::detail::model
