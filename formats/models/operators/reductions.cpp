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

NodeId lengths_over(NodeContext& context, NodeId x, const Shape& axes) {
  return context.cast(context.apply("sqrt", {sums_over(context, context.apply("mul", {x, x}), axes)}),
                      context.dtype(x));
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

template <Reducer extreme>
NodeId translate_position(NodeContext& context) {
  const NodeId x = context[0];
  const std::size_t axis = context.axis(x, 0);
  const Shape axes{as_attribute(axis)};
  const std::int64_t length = context.shape(x)[axis];
  const bool takes_last = context.integer("select_last_index", 0) != 0;
  const NodeId wins = context.apply(
      "add", {context.apply("eq", {x, extreme(context, x, axes)}), context.apply("ne", {x, x})});
  const NodeId positions = context.positions(length, context.shape(x).size() - 1 - axis);
  const NodeId candidates = context.apply("where", {wins, positions, takes_last ? 0 : length});
  return without_reduced(context, (takes_last ? maxima_over : minima_over)(context, candidates, axes), axes);
}

// Each round adds what lies twice as far back.
NodeId translate_cumulative_sum(NodeContext& context) {
  NodeId x = context[0];
  const Shape named = context.integers_in(1);
  if (named.size() != 1) throw InputError("it takes one axis");
  const std::size_t axis = axis_within(context.shape(x), named[0]);
  const std::int64_t length = context.shape(x)[axis];
  const std::int64_t direction = context.integer("reverse", 0) != 0 ? -1 : 1;
  const auto turned = [&](NodeId node) {
    return direction > 0 ? node : context.slice(node, axis, -1, INT64_MIN, -1);
  };
  const auto shifted = [&](std::int64_t distance) {
    const NodeId zeros = context.apply("full_like", {context.slice(x, axis, 0, distance)}, {{"value", 0}});
    return context.concat({zeros, context.slice(x, axis, 0, length - distance)}, axis);
  };
  x = turned(x);
  if (context.integer("exclusive", 0) != 0) x = shifted(1);
  for (std::int64_t distance = 1; distance < length; distance *= 2)
    x = context.apply("add", {x, shifted(distance)});
  return turned(x);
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
          {"ArgMax", translate_position<maxima_over>},
          {"ArgMin", translate_position<minima_over>},
          {"CumSum", translate_cumulative_sum},
          {"Softmax", [](NodeContext& context) { return normalized_rows(context, "softmax"); }},
          {"LogSoftmax", [](NodeContext& context) { return normalized_rows(context, "log_softmax"); }}};
}

}  // namespace rehearse::detail::model
