#include "graph/clipping.h"

#include <map>

#include "graph/functions.h"

namespace rehearse::detail {
namespace {

NodeId sum_with(GraphBuilder& builder, NodeId sum, NodeId addend) {
  return sum == none<NodeId> ? addend : call(builder, {"add"}, {sum, addend});
}

// How the sum over a tensor lies, if each rank sums its own part.
Layout layout_of_sum(Layout layout) {
  for (AxisLayout& entry : layout)
    if (entry.is_split()) entry = AxisLayout::partial();
  return layout;
}

// For gradients that all lie on the current placement.
NodeId sum_of_squares(GraphBuilder& builder, std::span<const VariableGradient> gradients) {
  std::map<Layout, NodeId> sums;
  const Layout copies = builder.on_every_axis(AxisLayout::broadcast());
  Layout addends = copies;
  for (const auto [variable, gradient] : gradients) {
    const Layout layout = layout_of_sum(builder.node(variable).layout.value());
    for (std::size_t level = 0; level < layout.size(); ++level)
      if (layout[level] == AxisLayout::partial()) addends[level] = layout[level];
    const ServingNode serving(builder, variable, Graph::Pass::update);
    const NodeId own = builder.apply({"sum"}, {builder.apply({"pow", {{"right", 2}}}, {gradient})});
    NodeId& sum = sums.try_emplace(layout, none<NodeId>).first->second;
    sum = sum_with(builder, sum, own);
  }
  // One rank's copy becomes an addend with no communication, and so is counted once.
  NodeId total = none<NodeId>;
  for (const auto& [layout, sum] : sums) total = sum_with(builder, total, builder.to(sum, addends));
  return builder.to(total, copies);
}

}  // namespace

NodeId total_norm(GraphBuilder& builder, std::span<const VariableGradient> gradients) {
  std::map<PlacementId, std::vector<VariableGradient>> by_placement;
  for (const VariableGradient& one : gradients)
    by_placement[builder.node(one.variable).placement].push_back(one);
  std::vector<NodeId> sums;
  for (const auto& [placement, placed] : by_placement) {
    const ServingNode serving(builder, placed.front().variable, Graph::Pass::update);
    sums.push_back(sum_of_squares(builder, placed));
  }
  NodeId total = none<NodeId>;
  for (const NodeId sum : sums) total = sum_with(builder, total, builder.here(sum));
  return builder.apply({"sqrt"}, {total});
}

NodeId clipping_factor(GraphBuilder& builder, NodeId norm, double max_norm) {
  constexpr double guard = 1e-6;  // PyTorch's, against a norm of 0.
  const NodeId ratio = call(builder, {"div"}, {max_norm, call(builder, {"add"}, {norm, guard})});
  return call(builder, {"where"}, {call(builder, {"gt"}, {ratio, 1.0}), 1.0, ratio});
}

}  // namespace rehearse::detail
