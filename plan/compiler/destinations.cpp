#include "plan/compiler/destinations.h"

#include <algorithm>

#include "graph/operands.h"
#include "graph/signatures.h"
#include "plan/compiler/routes.h"

namespace rehearse::detail::compiler {
namespace {

// The layouts of its operands in which an operator gives `result`, or copies where it cannot.
std::vector<Layout> layouts_giving(const Graph& graph, const Graph::Node& node, const Layout& result) {
  const std::vector<TensorType> types = operand_types(graph, node);
  const Shape& mesh = graph.placements[node.placement].mesh;
  std::vector<Layout> layouts(types.size());
  for (std::size_t level = 0; level < mesh.size(); ++level) {
    const auto options = axis_signatures(std::get<Operator>(node.work), types, mesh[level]);
    const auto found = std::ranges::find(options, result[level], &AxisSignature::result);
    const AxisSignature& option = found == options.end() ? options.front() : *found;
    for (std::size_t i = 0; i < types.size(); ++i) layouts[i].push_back(option.operands[i]);
  }
  return layouts;
}

}  // namespace

Table<NodeId, std::optional<Layout>> gradient_destinations(const Graph& graph) {
  Table<NodeId, std::optional<Layout>> destinations(graph.nodes.size());
  const auto mesh_of = [&](NodeId id) -> const Shape& {
    return graph.placements[graph.nodes[id].placement].mesh;
  };
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto id = id_at<NodeId>(position);
    const Graph::Node& node = graph.nodes[id];
    const std::optional<Layout>& own = node.layout ? node.layout : destinations[id];
    if (node.pass != Graph::Pass::update || !own) continue;
    const std::vector<Layout> layouts = std::holds_alternative<Operator>(node.work)
                                            ? layouts_giving(graph, node, *own)
                                            : std::vector(1, *own);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      if (!destinations[operand] && mesh_of(operand) == mesh_of(id))
        destinations[operand] = without_addends(layouts[i]);
    }
  }
  return destinations;
}

}  // namespace rehearse::detail::compiler
