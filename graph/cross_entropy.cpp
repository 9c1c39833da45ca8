#include "graph/cross_entropy.h"

#include <set>
#include <utility>

#include "graph/functions.h"
#include "graph/operands.h"
#include "graph/operators/loss.h"
#include "graph/operators/merged_classes.h"
#include "graph/signatures.h"

namespace rehearse::detail {
namespace {

// Layouts are chosen only once the graph is complete. This asks whether a split that some input or `to`
// states could reach an axis of a node with no conversion. A wrong guess costs bytes, and changes no value.
bool may_be_split(const Graph& graph, NodeId node, std::size_t axis, std::size_t level) {
  const Shape& mesh = graph.placements[graph.nodes[node].placement].mesh;
  std::set<std::pair<NodeId, AxisLayout>> open{{node, AxisLayout::split(axis)}};
  // The latest node goes first, so none is met twice.
  while (!open.empty()) {
    const auto [id, wanted] = open.extract(std::prev(open.end())).value();
    const Graph::Node& reached = graph.nodes[id];
    const auto* const op = std::get_if<Operator>(&reached.work);
    if (reached.layout) {
      const bool is_on_like_mesh = reached.layout->size() == mesh.size();
      if (is_on_like_mesh ? (*reached.layout)[level] == wanted
                          : std::ranges::count(*reached.layout, wanted) > 0)
        return true;
    } else if (op == nullptr) {
      open.emplace(reached.operands[0], wanted);
    } else {
      const std::vector<TensorType> types = operand_types(graph, reached);
      for (const AxisSignature& signature : axis_signatures(*op, types, mesh[level]))
        for (std::size_t i = 0; signature.result == wanted && i < types.size(); ++i)
          if (signature.operands[i].is_split()) open.emplace(reached.operands[i], signature.operands[i]);
    }
  }
  return false;
}

std::int64_t class_parts_of(const Graph& graph, NodeId logits) {
  const Shape& mesh = graph.placements[graph.nodes[logits].placement].mesh;
  std::int64_t parts = 1;
  for (std::size_t level = mesh.size(); level-- > 0;) {
    if (mesh[level] > 1 && parts * mesh[level] <= operators::most_class_parts &&
        may_be_split(graph, logits, operators::class_axis, level))
      parts *= mesh[level];
  }
  return parts;
}

// `op` itself, or the same loss over merged classes, which is in f32 at least.
NodeId loss_over_parts(GraphBuilder& builder, Operator op, NodeId logits, NodeId labels) {
  const std::int64_t parts = class_parts_of(builder.graph(), logits);
  const TensorType type = builder.node(logits).type;
  if (parts == 1 || type.count() == 0) return builder.apply(op, {logits, labels});

  Operator merge{"merge_classes", {{"parts", parts}}};
  if (is_half(type.dtype)) merge.attributes["dtype"] = std::string(name_of(DType::f32));
  if (!op.attributes.contains("ignore_index")) {
    const NodeId merged = builder.apply(merge, {logits, labels});
    return builder.apply(op, {merged, builder.apply({"full_like", {{"value", 0}}}, {labels})});
  }
  const Attribute ignored = std::exchange(op.attributes["ignore_index"], 1);
  const NodeId merged = builder.apply(with_attribute(merge, "ignore_index", ignored), {logits, labels});
  const NodeId is_ignored = builder.apply({"eq", {{"right", ignored}}}, {labels});
  return builder.apply(op, {merged, cast_to(builder, is_ignored, DType::i64)});
}

}  // namespace

NodeId cross_entropy_of_labels(GraphBuilder& builder, const Operator& op, NodeId logits, NodeId labels) {
  const DType dtype = result_type(op, std::array{builder.node(logits).type, builder.node(labels).type}).dtype;
  logits = builder.here(logits);
  if (!op.attributes.contains("ignore_index") || op.attributes.contains("count"))
    return cast_to(builder, loss_over_parts(builder, op, logits, labels), dtype);

  // A sum over many rows would overflow f16, so the mean over all rows is what gets corrected.
  const NodeId mean = cast_to(builder, loss_over_parts(builder, op, logits, labels), widened(dtype));
  const NodeId counts = builder.apply({"ne", {{"right", op.attributes.at("ignore_index")}}}, {labels});
  const NodeId share = builder.apply({"mean"}, {cast_to(builder, counts, widened(dtype))});
  return cast_to(builder, builder.apply({"div"}, {mean, share}), dtype);
}

}  // namespace rehearse::detail
