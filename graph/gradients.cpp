#include "graph/gradients.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "graph/functions.h"
#include "graph/gathered_weights.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

class BackwardPass {
 public:
  BackwardPass(GraphBuilder& builder, std::span<const NodeId> sources)
      : builder_(builder),
        gathered_(gathered_for_one_stage(builder.graph())),
        varies_(builder.graph().nodes.size(), false),
        gradients_(builder.graph().nodes.size(), none<NodeId>) {
    for (const NodeId source : sources) varies_[source] = true;
    for (const NodeId id : varies_.ids()) {
      const Graph::Node& node = builder.node(id);
      const bool reached = std::ranges::any_of(node.operands, [&](NodeId x) -> bool { return varies_[x]; });
      varies_[id] = is_real(node.type.dtype) && (varies_[id] || reached);
    }
  }

  Table<NodeId, NodeId> run(NodeId loss, double scale) && {
    if (varies_[loss]) seed(loss, scale);
    for (std::size_t position = index(loss) + 1; position-- > 0;) {
      const auto id = id_at<NodeId>(position);
      if (gradients_[id] == none<NodeId>) continue;
      const Graph::Node node = builder_.node(id);  // A copy, because the table grows.
      for (std::size_t wanted = 0; wanted < node.operands.size(); ++wanted)
        if (varies_[node.operands[wanted]]) pass_back(id, node, wanted);
    }
    return std::move(gradients_);
  }

 private:
  // Whether each micro-batch has a gradient of its own for this node of the forward pass.
  bool is_per_microbatch(NodeId id) const {
    return gathered_[id] || builder_.node(id).timing == Graph::Timing::each_microbatch;
  }

  // The pass in which the gradient of a node becomes complete.
  Graph::Pass pass_of(NodeId id) const {
    if (gathered_[id]) return Graph::Pass::backward_weight;
    return is_per_microbatch(id) ? Graph::Pass::backward_input : Graph::Pass::update;
  }

  // What is done once a step is done in f32, so that no micro-batch's share is lost in the sum of the others.
  DType gradient_dtype(NodeId id) const {
    const DType dtype = builder_.node(id).type.dtype;
    return is_per_microbatch(id) ? dtype : widened(dtype);
  }

  void seed(NodeId loss, double scale) {
    const ServingNode serving(builder_, loss, pass_of(loss));
    const double value = scale / (is_per_microbatch(loss) ? builder_.graph().microbatches : 1);
    if (gradient_dtype(loss) == DType::f16 && std::isinf(F16(static_cast<float>(value))))
      throw InputError(
          fmt::format("the scaled gradient of the loss is {}, which f16 cannot hold; lower `loss_scale`, or "
                      "compute the loss in f32",
                      value));
    const NodeId like = cast_to(builder_, loss, gradient_dtype(loss));
    gradients_[loss] = builder_.apply({"full_like", {{"value", value}}}, {like});
  }

  void pass_back(NodeId id, const Graph::Node& node, std::size_t wanted) {
    const NodeId operand = node.operands[wanted];
    // Micro-batches are summed where they meet a weight, so that the rest of the way is gone once a step.
    const bool meets_weight = is_per_microbatch(id) && !is_per_microbatch(operand);
    const ServingNode serving(
        builder_, id, meets_weight || gathered_[operand] ? Graph::Pass::backward_weight : pass_of(id));
    NodeId share = operand_gradient(id, node, wanted);
    if (share == none<NodeId>) return;
    share = cast_to(builder_, share, gradient_dtype(operand));
    add_share(operand, meets_weight ? builder_.accumulate(share) : share);
  }

  NodeId operand_gradient(NodeId id, const Graph::Node& node, std::size_t wanted) {
    if (std::holds_alternative<Graph::Move>(node.work)) return gradients_[id];
    const auto* const op = std::get_if<Operator>(&node.work);
    if (op == nullptr) throw InputError("the loss depends on a gradient, which has no gradient of its own");
    const auto& rule = definition_of(op->name).gradient;
    if (!rule)
      throw InputError(fmt::format("the loss depends on {}, which has no gradient", ticked(op->name)));
    std::vector<NodeId> values = node.operands;
    values.push_back(id);
    if (!is_per_microbatch(id))
      for (NodeId& value : values) value = cast_to(builder_, value, gradient_dtype(value));
    const NodeId result = values.back();
    values.pop_back();
    const NodeId share = rule({builder_, *op, values, result, gradients_[id], wanted});
    if (share == none<NodeId>) return share;
    // A rule that mixes 16 bits with others may end in either.
    const TensorType& given = builder_.node(share).type;
    const TensorType& expected = builder_.node(values[wanted]).type;
    if (given.shape != expected.shape || widened(given.dtype) != widened(expected.dtype))
      throw InputError(fmt::format("the gradient rule of {} gives {} for an operand that is {}",
                                   ticked(op->name), text_of(given), text_of(expected)));
    return share;
  }

  void add_share(NodeId node, NodeId share) {
    const ServingNode serving(builder_, node, pass_of(node));
    NodeId& sum = gradients_[node];
    sum = sum == none<NodeId> ? builder_.here(share) : builder_.apply({"add"}, {sum, share});
  }

  GraphBuilder& builder_;
  Table<NodeId, bool> gathered_;
  Table<NodeId, bool> varies_;  // With some source.
  Table<NodeId, NodeId> gradients_;
};

}  // namespace

std::vector<NodeId> add_gradients(GraphBuilder& builder, NodeId loss, std::span<const NodeId> with_respect_to,
                                  double scale) {
  if (const TensorType& type = builder.node(loss).type; type.count() != 1 || !is_real(type.dtype))
    throw InputError(fmt::format("a loss must be one real number, not {}", text_of(type)));
  const Table<NodeId, NodeId> all = BackwardPass(builder, with_respect_to).run(loss, scale);
  std::vector<NodeId> gradients;
  gradients.reserve(with_respect_to.size());
  for (const NodeId node : with_respect_to) gradients.push_back(all[node]);
  return gradients;
}

NodeId Backward::apply(std::string name, std::vector<NodeId> arguments, Attributes attributes) const {
  return builder.apply({std::move(name), std::move(attributes)}, std::move(arguments));
}

NodeId Backward::scaled(NodeId node, double factor) const {
  return apply("mul", {node}, {{"right", factor}});
}

NodeId Backward::like_operand(NodeId node) const {
  return cast_to(builder, node, builder.node(operand()).type.dtype);
}

NodeId Backward::unbroadcast(NodeId node) const {
  const Shape target = shape(operand());
  Shape added(shape(node).size() - target.size());
  std::iota(added.begin(), added.end(), 0);
  if (!added.empty()) node = apply("sum", {node}, {{"axes", added}});
  const Shape full = shape(node);
  Shape stretched;
  for (std::int64_t axis = 0; axis < std::ssize(target); ++axis)
    if (full[axis] != target[axis]) stretched.push_back(axis);
  return stretched.empty() ? node : apply("sum", {node}, {{"axes", stretched}, {"keepdims", 1}});
}

}  // namespace rehearse::detail
