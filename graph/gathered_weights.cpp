#include "graph/gathered_weights.h"

#include <algorithm>

#include "graph/operands.h"

namespace rehearse::detail {
namespace {

// The compiler has yet to choose layouts, so an operator is taken to keep that of its one operand.
bool gathers_a_split(const Graph& graph, const Graph::Node& node) {
  if (!std::holds_alternative<Graph::Move>(node.work) || !node.layout) return false;
  const Graph::Node* source = &graph.nodes[node.operands[0]];
  while (!source->layout && source->operands.size() == 1) source = &graph.nodes[source->operands[0]];
  if (!source->layout || source->placement != node.placement) return false;
  const Shape& mesh = graph.placements[node.placement].mesh;
  for (std::size_t level = 0; level < mesh.size(); ++level)
    if (mesh[level] > 1 && (*source->layout)[level].is_split() && !(*node.layout)[level].is_split())
      return true;
  return false;
}

}  // namespace

Table<NodeId, bool> gathered_for_one_stage(const Graph& graph) {
  // A stage begins only where a micro-batch changes placement, so nodes with no such move between them share
  // one.
  constexpr std::int64_t unused = -1;
  constexpr std::int64_t several = -2;
  Table<NodeId, bool> gathered(graph.nodes.size(), false);
  Table<NodeId, std::int64_t> stretches(graph.nodes.size(), unused);
  std::int64_t moves = 0;
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    if (node.timing == Graph::Timing::each_microbatch)
      stretches[id] = moves += crosses_placements(graph, node) ? 1 : 0;
    gathered[id] =
        node.timing == Graph::Timing::before && !crosses_placements(graph, node) &&
        (gathers_a_split(graph, node) ||
         std::ranges::any_of(node.operands, [&](NodeId operand) -> bool { return gathered[operand]; }));
  }
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto id = id_at<NodeId>(position);
    const Graph::Node& node = graph.nodes[id];
    gathered[id] = gathered[id] && stretches[id] >= 0;
    const bool passes_each = gathered[id] || node.timing == Graph::Timing::each_microbatch;
    for (const NodeId operand : node.operands) {
      if (!gathered[operand]) continue;
      std::int64_t& stretch = stretches[operand];
      stretch = passes_each && (stretch == unused || stretch == stretches[id]) ? stretches[id] : several;
    }
  }
  return gathered;
}

}  // namespace rehearse::detail
