#include "graph/convolution.h"

#include <fmt/core.h>

#include "graph/attributes.h"
#include "graph/element.h"
#include "graph/functions.h"
#include "graph/operators.h"
#include "graph/operators/window.h"

namespace rehearse::detail {
namespace {

NodeId with_shape(GraphBuilder& builder, NodeId node, const Shape& shape) {
  return shape == builder.node(node).type.shape ? node
                                                : builder.apply({"reshape", {{"shape", shape}}}, {node});
}

// For an image of this shape. It ignores `rounds_up`.
Operator unfolding(const Window& window, const Shape& shape) {
  if (shape.size() != window.size.size() + 2)
    throw InputError(
        fmt::format("the window {} needs a batch and channels before its own axes, not the shape {}",
                    text_of(window.size), text_of(shape)));
  Operator op{"unfold", {{"size", window.size}}};
  if (!window.strides.empty()) op.attributes["strides"] = window.strides;
  if (!window.dilations.empty()) op.attributes["dilations"] = window.dilations;
  if (!window.pads.empty()) op.attributes["pads"] = window.pads;
  return op;
}

std::vector<element::WindowAxis> axes_of_window(const Window& window, const Shape& shape) {
  const element::Windows windows = windows_of(unfolding(window, shape), shape);
  const std::vector all{windows.z, windows.y, windows.x};
  return {all.end() - std::ssize(window.size), all.end()};
}

// Adds the padding that makes room for one more window, unless that would start in the padding.
Window rounded_up(Window window, const Shape& shape) {
  if (!window.rounds_up) return window;
  const std::size_t count = window.size.size();
  if (window.pads.empty()) window.pads.resize(2 * count);
  // A stride less one more elements round the number of places up, even where no window fits yet.
  Window roomy = window;
  for (std::size_t axis = 0; axis < window.strides.size() && count + axis < roomy.pads.size(); ++axis)
    roomy.pads[count + axis] =
        element::Add{}(roomy.pads[count + axis], std::max<std::int64_t>(window.strides[axis], 1) - 1);
  std::size_t after = count;
  for (const element::WindowAxis& axis : axes_of_window(roomy, shape)) {
    std::int64_t start = (axis.places - 1) * axis.stride - axis.padding;
    if (start >= axis.length) start -= axis.stride;
    window.pads[after] =
        std::max(window.pads[after], start + (axis.taps - 1) * axis.dilation + 1 - axis.length);
    ++after;
  }
  return window;
}

// How many taps of each place along one axis lie in [`from`, `to`).
std::vector<double> taps_within(const element::WindowAxis& axis, std::int64_t from, std::int64_t to) {
  const auto taps_before = [&](std::int64_t distance) {
    return std::clamp<std::int64_t>((distance + axis.dilation - 1) / axis.dilation, 0, axis.taps);
  };
  constexpr std::int64_t most_places = 1 << 24;
  if (axis.places > most_places) throw InputError("the axis is too long for an average over padded windows");
  std::vector<double> counts;
  for (std::int64_t place = 0, start = -axis.padding; place < axis.places; ++place, start += axis.stride)
    counts.push_back(static_cast<double>(taps_before(to - start) - taps_before(from - start)));
  return counts;
}

}  // namespace

NodeId by_channel(GraphBuilder& builder, NodeId vector, NodeId x) {
  const Shape full = builder.node(x).type.shape;
  if (full.size() < 2 || builder.node(vector).type.shape != Shape{full[1]})
    throw InputError(fmt::format("the shape {} does not give one number for each channel of {}",
                                 text_of(builder.node(vector).type.shape), text_of(full)));
  Shape shape(full.size() - 1, 1);
  shape[0] = full[1];
  return with_shape(builder, vector, shape);
}

NodeId convolution(GraphBuilder& builder, NodeId x, NodeId weight, std::optional<NodeId> bias, Window window,
                   std::int64_t groups) {
  const Shape images = builder.node(x).type.shape;
  const Shape filters = builder.node(weight).type.shape;
  if (images.size() < 3 || filters.size() != images.size() || groups < 1 || filters[0] % groups != 0 ||
      images[1] % groups != 0 || images[1] / groups != filters[1])
    throw InputError(fmt::format("the shape {} cannot be convolved with the weight {} in {} groups",
                                 text_of(images), text_of(filters), groups));
  window.size.assign(filters.begin() + 2, filters.end());
  const NodeId windows = builder.apply(unfolding(window, images), {x});
  Shape result = builder.node(windows).type.shape;
  const std::int64_t depth = filters[1] * result[2];
  result.erase(result.begin() + 2);
  result[1] = filters[0];
  Shape left{groups, filters[0] / groups, depth};
  Shape right{images[0], groups, depth, element_count({result.begin() + 2, result.end()})};
  if (groups == 1) {
    left.erase(left.begin());
    right.erase(right.begin() + 1);
  }
  const NodeId product =
      call(builder, {"matmul"}, {with_shape(builder, weight, left), with_shape(builder, windows, right)});
  const NodeId y = with_shape(builder, product, result);
  return bias ? call(builder, {"add"}, {y, by_channel(builder, *bias, y)}) : y;
}

NodeId windows_in(GraphBuilder& builder, NodeId x, const Window& window, double fill) {
  const Shape shape = builder.node(x).type.shape;
  return builder.apply(with_attribute(unfolding(rounded_up(window, shape), shape), "fill", fill), {x});
}

NodeId max_pool(GraphBuilder& builder, NodeId x, const Window& window) {
  return builder.apply({"amax", {{"axis", 2}}}, {windows_in(builder, x, window, -double{INFINITY})});
}

NodeId average_pool(GraphBuilder& builder, NodeId x, const Window& window, bool counts_padding) {
  const TensorType type = builder.node(x).type;
  const Window whole = rounded_up(window, type.shape);
  const NodeId windows = builder.apply(unfolding(whole, type.shape), {x});
  NodeId mean = call(builder, {"mean", {{"axes", 2}}}, {windows});
  // The mean counted every tap. Those that should not count are taken out, one axis at a time.
  const std::vector<element::WindowAxis> axes = axes_of_window(whole, type.shape);
  for (std::size_t number = 0; number < axes.size(); ++number) {
    const element::WindowAxis& axis = axes[number];
    const std::int64_t after = window.pads.empty() ? 0 : window.pads[axes.size() + number];
    std::vector<double> shares = counts_padding ? taps_within(axis, -axis.padding, axis.length + after)
                                                : taps_within(axis, 0, axis.length);
    for (double& share : shares) share /= static_cast<double>(axis.taps);
    if (std::ranges::count(shares, 1) == axis.places) continue;
    Shape shape(axes.size() - number, 1);
    shape[0] = axis.places;
    const Tensor exact = tensor_of(shape, shares);
    const NodeId divisor =
        builder.constant(evaluated(cast_operator(builder.node(mean).type.dtype), {&exact, 1}));
    mean = builder.apply({"div"}, {mean, divisor});
  }
  return mean;
}

NodeId batch_norm(GraphBuilder& builder, NodeId x, const ChannelStatistics& statistics, double eps) {
  const auto channels = [&](NodeId vector) { return by_channel(builder, vector, x); };
  NodeId scale = call(builder, {"pow"}, {call(builder, {"add"}, {channels(statistics.variance), eps}), -0.5});
  if (statistics.weight) scale = call(builder, {"mul"}, {scale, channels(*statistics.weight)});
  const NodeId y = call(builder, {"mul"}, {call(builder, {"sub"}, {x, channels(statistics.mean)}), scale});
  return statistics.bias ? call(builder, {"add"}, {y, channels(*statistics.bias)}) : y;
}

}  // namespace rehearse::detail
