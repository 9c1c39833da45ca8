// ONNX's operators that work along axes.

#include <numeric>

#include "formats/models/operators/node_context.h"

namespace rehearse::detail::model {
namespace {

// Each keeps the axes, at length 1.
using Reducer = NodeId (*)(Site&, NodeId x, const Shape& axes);

NodeId sums_over(Site& site, NodeId x, const Shape& axes) {
  return site.apply("sum", {x}, {{"axes", axes}, {"keepdims", 1}});
}

NodeId means_over(Site& site, NodeId x, const Shape& axes) {
  const NodeId real = is_real(site.dtype(x)) ? x : site.cast(x, DType::f64);
  return site.cast(site.apply("mean", {real}, {{"axes", axes}, {"keepdims", 1}}), site.dtype(x));
}

NodeId maxima_over(Site& site, NodeId x, const Shape& axes) {
  for (const std::int64_t axis : axes) x = site.apply("amax", {x}, {{"axis", axis}, {"keepdims", 1}});
  return x;
}

NodeId minima_over(Site& site, NodeId x, const Shape& axes) {
  return site.cast(site.apply("neg", {maxima_over(site, site.apply("neg", {x}), axes)}), site.dtype(x));
}

NodeId lengths_over(Site& site, NodeId x, const Shape& axes) {
  return site.cast(site.apply("sqrt", {sums_over(site, site.apply("mul", {x, x}), axes)}), site.dtype(x));
}

// Multiplies the two halves of an axis until one element is left.
NodeId products_over(Site& site, NodeId x, const Shape& axes) {
  for (const std::int64_t named : axes) {
    const std::size_t axis = axis_within(site.shape(x), named);
    if (site.shape(x)[axis] == 0) x = site.apply("add", {sums_over(site, x, {named}), 1});
    while (const std::int64_t half = site.shape(x)[axis] / 2) {
      const NodeId pairs =
          site.apply("mul", {site.slice(x, axis, 0, half), site.slice(x, axis, half, 2 * half)});
      x = site.concat({pairs, site.slice(x, axis, 2 * half, INT64_MAX)}, axis);
    }
  }
  return x;
}

// Drops the reduced axes unless `keepdims` keeps them.
NodeId without_reduced(Site& site, NodeId reduced, const Shape& axes) {
  if (site.integer("keepdims", 1) != 0) return reduced;
  Shape shape = site.shape(reduced);
  for (const std::int64_t axis : axes) shape[axis_within(shape, axis)] = -1;
  std::erase(shape, -1);
  return site.reshape(reduced, shape);
}

Shape axes_from(std::size_t first, const Shape& shape) {
  Shape axes(shape.size() - std::min(first, shape.size()));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

template <Reducer reduce>
NodeId translate_reduction(Site& site) {
  Shape axes = site.list("axes", 1).value_or(Shape{});
  if (site.integer("noop_with_empty_axes", 0) == 0 && axes.empty()) axes = axes_from(0, site.shape(site[0]));
  if (axes.size() > site.shape(site[0]).size()) throw InputError("it names more axes than there are");
  return without_reduced(site, reduce(site, site[0], axes), axes);
}

template <Reducer reduce>
NodeId translate_global_pool(Site& site) {
  return reduce(site, site[0], axes_from(2, site.shape(site[0])));
}

template <Reducer extreme>
NodeId translate_position(Site& site) {
  const NodeId x = site[0];
  const std::size_t axis = site.axis(x, 0);
  const Shape axes{as_attribute(axis)};
  const std::int64_t length = site.shape(x)[axis];
  const bool takes_last = site.integer("select_last_index", 0) != 0;
  const NodeId wins =
      site.apply("add", {site.apply("eq", {x, extreme(site, x, axes)}), site.apply("ne", {x, x})});
  const NodeId positions = site.positions(length, site.shape(x).size() - 1 - axis);
  const NodeId candidates = site.apply("where", {wins, positions, takes_last ? 0 : length});
  return without_reduced(site, (takes_last ? maxima_over : minima_over)(site, candidates, axes), axes);
}

// Each round adds what lies twice as far back.
NodeId translate_cumulative_sum(Site& site) {
  NodeId x = site[0];
  const Shape named = site.integers_in(1);
  if (named.size() != 1) throw InputError("it takes one axis");
  const std::size_t axis = axis_within(site.shape(x), named[0]);
  const std::int64_t length = site.shape(x)[axis];
  const std::int64_t direction = site.integer("reverse", 0) != 0 ? -1 : 1;
  const auto turned = [&](NodeId node) {
    return direction > 0 ? node : site.slice(node, axis, -1, INT64_MIN, -1);
  };
  const auto shifted = [&](std::int64_t distance) {
    const NodeId zeros = site.apply("full_like", {site.slice(x, axis, 0, distance)}, {{"value", 0}});
    return site.concat({zeros, site.slice(x, axis, 0, length - distance)}, axis);
  };
  x = turned(x);
  if (site.integer("exclusive", 0) != 0) x = shifted(1);
  for (std::int64_t distance = 1; distance < length; distance *= 2)
    x = site.apply("add", {x, shifted(distance)});
  return turned(x);
}

// Before opset 13, a row is all the axes from `axis` on.
NodeId normalized_rows(Site& site, const char* name) {
  const NodeId x = site[0];
  if (site.opset() >= 13) return site.apply(name, {x}, {{"axis", site.integer("axis", -1)}});
  const Shape shape = site.shape(x);
  const std::size_t axis = site.axis(x, 1);
  Shape rows(shape.begin(), shape.begin() + as_attribute(axis));
  rows.push_back(count_between(shape, axis, shape.size()));
  return site.reshape(site.apply(name, {site.reshape(x, rows)}), shape);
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
          {"Softmax", [](Site& site) { return normalized_rows(site, "softmax"); }},
          {"LogSoftmax", [](Site& site) { return normalized_rows(site, "log_softmax"); }}};
}

}  // namespace rehearse::detail::model
