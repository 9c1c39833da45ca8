// ONNX's operators that work along axes.

#include <numeric>

#include "formats/models/operators/node_context.h"

namespace rehearse::detail::model {
namespace {

// Each keeps the axes, at length 1.
using Reducer = NodeId (*)(NodeContext&, NodeId x, const Shape& axes);

NodeId sums_over(NodeContext& context, NodeId x, const Shape& axes) {
  return context.apply("sum", {x}, {{"axes", axes}, {"keepdims", 1}});
}

NodeId means_over(NodeContext& context, NodeId x, const Shape& axes) {
  const NodeId real = is_real(context.dtype(x)) ? x : context.cast(x, DType::f64);
  return context.cast(context.apply("mean", {real}, {{"axes", axes}, {"keepdims", 1}}), context.dtype(x));
}

NodeId maxima_over(NodeContext& context, NodeId x, const Shape& axes) {
  for (const std::int64_t axis : axes) x = context.apply("amax", {x}, {{"axis", axis}, {"keepdims", 1}});
  return x;
}

// Integers are mirrored around -1/2, since the least one has no negative.
NodeId minima_over(NodeContext& context, NodeId x, const Shape& axes) {
  const auto mirrored = [&](NodeId node) {
    return is_real(context.dtype(node)) ? context.apply("neg", {node}) : context.apply("sub", {-1, node});
  };
  return context.cast(mirrored(maxima_over(context, mirrored(x), axes)), context.dtype(x));
}

NodeId squares_over(NodeContext& context, NodeId x, const Shape& axes) {
  return sums_over(context, context.apply("mul", {x, x}), axes);
}

NodeId magnitudes_over(NodeContext& context, NodeId x, const Shape& axes) {
  return sums_over(context, context.apply("abs", {x}), axes);
}

NodeId log_sums_over(NodeContext& context, NodeId x, const Shape& axes) {
  return context.cast(context.apply("log", {sums_over(context, x, axes)}), context.dtype(x));
}

// The maximum is taken out first, unless it is infinite.
NodeId log_sums_of_powers_over(NodeContext& context, NodeId x, const Shape& axes) {
  if (element_count(context.shape(x)) == 0) return log_sums_over(context, x, axes);
  const NodeId maxima = maxima_over(context, x, axes);
  const NodeId shift =
      context.apply("where", {context.apply("eq", {context.apply("sub", {maxima, maxima}), 0}), maxima, 0});
  const NodeId powers = context.apply("exp", {context.apply("sub", {x, shift})});
  return context.cast(context.apply("add", {log_sums_over(context, powers, axes), shift}), context.dtype(x));
}

NodeId lengths_over(NodeContext& context, NodeId x, const Shape& axes) {
  return context.cast(context.apply("sqrt", {squares_over(context, x, axes)}), context.dtype(x));
}

// Multiplies the two halves of an axis until one element is left.
NodeId products_over(NodeContext& context, NodeId x, const Shape& axes) {
  for (const std::int64_t named : axes) {
    const std::size_t axis = axis_within(context.shape(x), named);
    if (context.shape(x)[axis] == 0) x = context.apply("add", {sums_over(context, x, {named}), 1});
    while (const std::int64_t half = context.shape(x)[axis] / 2) {
      const NodeId pairs =
          context.apply("mul", {context.slice(x, axis, 0, half), context.slice(x, axis, half, 2 * half)});
      x = context.concat({pairs, context.slice(x, axis, 2 * half, INT64_MAX)}, axis);
    }
  }
  return x;
}

// Drops the reduced axes unless `keepdims` keeps them.
NodeId without_reduced(NodeContext& context, NodeId reduced, const Shape& axes) {
  if (context.integer("keepdims", 1) != 0) return reduced;
  Shape shape = context.shape(reduced);
  for (const std::int64_t axis : axes) shape[axis_within(shape, axis)] = -1;
  std::erase(shape, -1);
  return context.reshape(reduced, shape);
}

Shape axes_from(std::size_t first, const Shape& shape) {
  Shape axes(shape.size() - std::min(first, shape.size()));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

template <Reducer reduce>
NodeId translate_reduction(NodeContext& context) {
  Shape axes = context.list("axes", 1).value_or(Shape{});
  if (context.integer("noop_with_empty_axes", 0) == 0 && axes.empty())
    axes = axes_from(0, context.shape(context[0]));
  if (axes.size() > context.shape(context[0]).size()) throw InputError("it names more axes than there are");
  return without_reduced(context, reduce(context, context[0], axes), axes);
}

template <Reducer reduce>
NodeId translate_global_pool(NodeContext& context) {
  return reduce(context, context[0], axes_from(2, context.shape(context[0])));
}

NodeId reversed_along(NodeContext& context, NodeId x, std::size_t axis) {
  return context.slice(x, axis, -1, INT64_MIN, -1);
}

NodeId best_position(NodeContext& context, const char* name) {
  const NodeId x = context[0];
  const std::size_t axis = context.axis(x, 0);
  const Attributes along{{"axis", as_attribute(axis)}, {"keepdims", context.integer("keepdims", 1)}};
  if (context.integer("select_last_index", 0) == 0) return context.apply(name, {x}, along);
  return context.apply(
      "sub", {context.shape(x)[axis] - 1, context.apply(name, {reversed_along(context, x, axis)}, along)});
}

NodeId translate_cumulative_sum(NodeContext& context) {
  NodeId x = context[0];
  const Shape named = context.integers_in(1);
  if (named.size() != 1) throw InputError("it takes one axis");
  const std::size_t axis = axis_within(context.shape(x), named[0]);
  const bool reverses = context.integer("reverse", 0) != 0;
  if (reverses) x = reversed_along(context, x, axis);
  if (context.integer("exclusive", 0) != 0) {
    const NodeId zeros = context.apply("full_like", {context.slice(x, axis, 0, 1)}, {{"value", 0}});
    x = context.concat({zeros, context.slice(x, axis, 0, -1)}, axis);
  }
  x = context.apply("cumsum", {x}, {{"axis", as_attribute(axis)}});
  return reverses ? reversed_along(context, x, axis) : x;
}

NodeId translate_unit_vectors(NodeContext& context) {
  const NodeId x = context[0];
  const std::int64_t p = context.integer("p", 2);
  if (p != 1 && p != 2) throw InputError("`p` must be 1 or 2");
  const NodeId norms = (p == 1 ? magnitudes_over : lengths_over)(context, x, {context.integer("axis", -1)});
  return context.apply("div", {x, context.apply("where", {context.apply("eq", {norms, 0}), 1, norms})});
}

// Of logarithms of probabilities, whose classes are on axis 1.
NodeId likelihood_loss(NodeContext& context, NodeId logarithms) {
  constexpr std::array<std::string_view, 3> reductions{"none", "sum", "mean"};
  const std::size_t reduction =
      position_among(reductions, context.text("reduction", "mean"), "reduction", {});
  const NodeId labels = context[1];
  Shape shape = context.shape(logarithms);
  shape[axis_within(shape, 1)] = 1;
  // An ignored label may be no class, which a look-up would refuse.
  const NodeId classes =
      context.attribute("ignore_index")
          ? context.apply("where",
                          {context.apply("eq", {labels, context.integer("ignore_index")}), 0, labels})
          : labels;
  const NodeId picked = context.apply("gather", {logarithms, context.reshape(classes, shape)}, {{"axis", 1}});
  NodeId losses = context.apply("neg", {context.reshape(picked, context.shape(labels))});
  if (context.has(2) && context.shape(context[2]) != Shape{context.shape(logarithms)[1]})
    throw InputError("it needs one weight for each class");
  NodeId weights =
      context.has(2) ? context.reshape(context.apply("gather", {context[2], context.reshape(classes, {-1})}),
                                       context.shape(labels))
                     : context.apply("full_like", {losses}, {{"value", 1}});
  losses = context.apply("mul", {losses, weights});
  if (context.attribute("ignore_index")) {
    const NodeId is_ignored = context.apply("eq", {labels, context.integer("ignore_index")});
    losses = context.apply("where", {is_ignored, 0, losses});
    weights = context.apply("where", {is_ignored, 0, weights});
  }
  if (reduction == 0) return losses;
  const NodeId total = context.apply("sum", {losses});
  return reduction == 1 ? total : context.apply("div", {total, context.apply("sum", {weights})});
}

NodeId translate_cross_entropy(NodeContext& context) {
  const NodeId logarithms = context.apply("log_softmax", {context[0]}, {{"axis", 1}});
  context.give(1, logarithms);
  return likelihood_loss(context, logarithms);
}

// Before opset 13, a row is all the axes from `axis` on.
NodeId normalized_rows(NodeContext& context, const char* name) {
  const NodeId x = context[0];
  if (context.opset() >= 13) return context.apply(name, {x}, {{"axis", context.integer("axis", -1)}});
  const Shape shape = context.shape(x);
  const std::size_t axis = context.axis(x, 1);
  Shape rows(shape.begin(), shape.begin() + as_attribute(axis));
  rows.push_back(count_between(shape, axis, shape.size()));
  return context.reshape(context.apply(name, {context.reshape(x, rows)}), shape);
}

}  // namespace

Translators reduction_translators() {
  return {{"ReduceSum", translate_reduction<sums_over>},
          {"ReduceMean", translate_reduction<means_over>},
          {"ReduceMax", translate_reduction<maxima_over>},
          {"ReduceMin", translate_reduction<minima_over>},
          {"ReduceProd", translate_reduction<products_over>},
          {"ReduceL2", translate_reduction<lengths_over>},
          {"GlobalAveragePool", translate_global_pool<means_over>},
          {"GlobalMaxPool", translate_global_pool<maxima_over>},
          {"ReduceL1", translate_reduction<magnitudes_over>},
          {"ReduceSumSquare", translate_reduction<squares_over>},
          {"ReduceLogSum", translate_reduction<log_sums_over>},
          {"ReduceLogSumExp", translate_reduction<log_sums_of_powers_over>},
          {"ArgMax", [](NodeContext& context) { return best_position(context, "argmax"); }},
          {"ArgMin", [](NodeContext& context) { return best_position(context, "argmin"); }},
          {"LpNormalization", translate_unit_vectors},
          {"NegativeLogLikelihoodLoss",
           [](NodeContext& context) { return likelihood_loss(context, context[0]); }},
          {"SoftmaxCrossEntropyLoss", translate_cross_entropy},
          {"CumSum", translate_cumulative_sum},
          {"Softmax", [](NodeContext& context) { return normalized_rows(context, "softmax"); }},
          {"LogSoftmax", [](NodeContext& context) { return normalized_rows(context, "log_softmax"); }}};
}

}  // namespace rehearse::detail::model
