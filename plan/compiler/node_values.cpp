#include "plan/compiler/node_values.h"

#include "graph/operands.h"
#include "plan/compiler/names.h"
#include "plan/compiler/routes.h"

namespace rehearse::detail::compiler {
namespace {

// Gathered weights, and what is made of them alone.
Table<NodeId, bool> values_made_at_use(const Graph& graph, const Table<NodeId, MeshSignature>& signatures) {
  Table<NodeId, bool> at_use(graph.nodes.size(), false);
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    const MeshSignature& signature = signatures[id];
    if (node.timing != Graph::Timing::before || crosses_placements(graph, node)) continue;
    const bool is_move = std::holds_alternative<Graph::Move>(node.work);
    for (std::size_t i = 0; i < signature.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      if (at_use[operand] ||
          is_gather(signatures[operand].result, is_move ? signature.result : signature.operands[i],
                    graph.placements[node.placement].mesh))
        at_use[id] = true;
    }
  }
  return at_use;
}

// The gradients of the inputs come first in every schedule, so those of the weights can share what they made.
Section section_for(const Reader& reader) {
  if (!reader.section.is_backward()) return reader.section;
  return {Section::Part::backward_input, reader.section.stage};
}

}  // namespace

NodeValues::NodeValues(Draft& draft, const Stages& stages, const Table<NodeId, MeshSignature>& signatures)
    : draft_(draft),
      graph_(draft.graph),
      stages_(stages),
      names_(names_of(graph_)),
      made_at_use_(values_made_at_use(graph_, signatures)) {}

Reader NodeValues::reader_for(Making making) const {
  const Graph::Node& node = graph_.nodes[making.node];
  return {making.section, node.location,
          making.section.is_backward() ? graph_.nodes[node.origin].block : none<RecomputedBlock>};
}

Making NodeValues::making_for(NodeId id, const Reader& reader) const {
  if (made_at_use_[id]) return {id, section_for(reader)};
  const Graph::Node& node = graph_.nodes[id];
  const Section own = stages_.sections[id];
  const bool is_remade = reader.block != none<RecomputedBlock> && reader.block == node.block &&
                         own.part == Section::Part::forward && !node.operands.empty() &&
                         !crosses_placements(graph_, node);
  return {id, is_remade ? section_for(reader) : own};
}

std::set<Making> NodeValues::missing(std::span<const NodeId> wanted, const Reader& reader) const {
  std::set<Making> found;
  std::vector<Making> unvisited;
  const auto ask = [&](std::span<const NodeId> nodes, const Reader& asker) {
    for (const NodeId id : nodes) {
      const Making making = making_for(id, asker);
      if (!values_.contains(making) && found.insert(making).second) unvisited.push_back(making);
    }
  };
  ask(wanted, reader);
  while (!unvisited.empty()) {
    const Making making = unvisited.back();
    unvisited.pop_back();
    ask(graph_.nodes[making.node].operands, reader_for(making));
  }
  return found;
}

const Spread& NodeValues::in_layout(NodeId id, const Layout& layout, const Reader& reader) {
  const Making making = making_for(id, reader);
  const Spread& value = values_.at(making);
  if (value.layout == layout) return value;
  const Section::Part made_in = value.section.part;
  const bool is_not_kept = made_in == Section::Part::before ||
                           (made_in == Section::Part::forward && reader.block != none<RecomputedBlock>);
  const Section section = is_not_kept && is_gather(value.layout, layout, value.placement->mesh)
                              ? section_for(reader)
                              : value.section;
  const auto [entry, is_new] = conversions_.try_emplace({making, section, layout}, value);
  if (is_new) {
    const bool is_for_one_pass = section != value.section && section.is_repeated();
    draft_.turn_to(name_of(Making{id, section}), reader.location,
                   is_for_one_pass ? Errand::gather : Errand::other);
    entry->second.section = section;
    entry->second = converted(draft_, entry->second, layout);
  }
  return entry->second;
}

bool NodeValues::has(NodeId id, const Layout& layout, const Reader& reader) const {
  const Making making = making_for(id, reader);
  const Spread& value = values_.at(making);
  return value.layout == layout || conversions_.contains({making, value.section, layout});
}

const Spread& NodeValues::summed(NodeId id, const Reader& reader) {
  return in_layout(id, without_addends(of(id, reader).layout), reader);
}

std::string NodeValues::name_of(Making making) const {
  const bool is_second =
      making.section.is_backward() && graph_.nodes[making.node].pass == Graph::Pass::forward;
  return names_[making.node] + (is_second ? " again" : "");
}

}  // namespace rehearse::detail::compiler
