#include "formats/models/batch.h"

#include <fmt/core.h>

#include "base/text.h"
#include "graph/signatures.h"

namespace rehearse::detail::model {
namespace {

using Cuts = Table<NodeId, std::optional<AxisSignature>>;

// Such as a mask that was expanded to the batch's size.
bool has_equal_parts(const Tensor& value, std::size_t axis, std::int64_t parts) {
  Box box = whole_box(value.shape());
  box.shape[axis] /= parts;
  const Tensor first = read_box(value, box);
  for (std::int64_t part = 1; part < parts && !first.empty(); ++part) {
    box.begin[axis] += box.shape[axis];
    if (read_box(value, box) != first) return false;
  }
  return true;
}

bool suits(Translation& translation, const Cuts& cuts, NodeId id, const AxisSignature& signature,
           std::int64_t parts) {
  const Graph::Node& node = translation.graph().nodes[id];
  if (!signature.result.is_split() || node.type.shape[signature.result.axis] % parts != 0) return false;
  std::vector<std::size_t> to_compare;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const std::optional<AxisSignature>& cut = cuts[node.operands[i]];
    const AxisLayout wanted = signature.operands[i];
    if (wanted == (cut ? cut->result : AxisLayout::broadcast())) continue;
    if (cut || !wanted.is_split()) return false;
    to_compare.push_back(i);
  }
  return std::ranges::all_of(to_compare, [&](std::size_t i) {
    return has_equal_parts(translation.known(node.operands[i]), signature.operands[i].axis, parts);
  });
}

AxisSignature cut_of(Translation& translation, const Cuts& cuts, NodeId id, std::int64_t parts) {
  const Graph::Node& node = translation.graph().nodes[id];
  try {
    for (const AxisSignature& signature :
         axis_signatures(std::get<Operator>(node.work), operand_types(translation.graph(), id), parts))
      if (suits(translation, cuts, id, signature, parts)) return signature;
    throw InputError("it does not treat the rows of the batch alike and apart");
  } catch (const InputError& error) {
    throw InputError({translation.model().source, node.location},
                     fmt::format("{} cannot run on {} micro-batches: {}",
                                 translation.describe(translation.maker_of(id)), parts, error.cause()));
  }
}

}  // namespace

std::vector<TensorType> operand_types(const Graph& graph, NodeId node) {
  std::vector<TensorType> types;
  for (const NodeId operand : graph.nodes[node].operands) types.push_back(graph.nodes[operand].type);
  return types;
}

bool holds_batch(const Translation& translation, NodeId input) {
  const Graph& graph = translation.graph();
  const auto may_hold = [&](NodeId id) {
    return index(id) < translation.model().inputs.size() && !graph.nodes[id].type.shape.empty() &&
           !translation.is_fixed(id);
  };
  if (!may_hold(input)) return false;
  std::size_t first = 0;
  while (!may_hold(id_at<NodeId>(first))) ++first;
  return graph.nodes[id_at<NodeId>(first)].type.shape[0] == graph.nodes[input].type.shape[0];
}

Cuts follow_batch(Translation& translation, const Table<NodeId, bool>& needed, std::int64_t parts) {
  const Graph& graph = translation.graph();
  const AxisLayout rows = AxisLayout::split(0);
  Cuts cuts(graph.nodes.size());
  if (parts == 1) return cuts;
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    if (holds_batch(translation, id)) {
      cuts[id] = {{}, rows};
      if (node.type.shape[0] % parts != 0)
        throw InputError(
            {translation.model().source},
            fmt::format("{} has shape {}, which cannot be cut into {} equal micro-batches on axis 0",
                        ticked(std::get<Graph::Input>(node.work).name), text_of(node.type.shape), parts));
    }
    if (needed[id] &&
        std::ranges::any_of(node.operands, [&](NodeId operand) { return cuts[operand].has_value(); }))
      cuts[id] = cut_of(translation, cuts, id, parts);
  }
  for (const Graph::Output& output : graph.fetches) {
    if (const auto& cut = cuts[output.node]; cut && cut->result != rows)
      throw InputError(
          {translation.model().source, graph.nodes[output.node].location},
          fmt::format("the output {} has the batch on axis {}, but micro-batches are joined on axis 0",
                      ticked(output.name), cut->result.axis));
  }
  return cuts;
}

}  // namespace rehearse::detail::model
