// What convolutions and pools are made of. `unfold` lists the windows of the last one to three axes: it turns
// [..., lengths] into [..., taps, places]. `unfold_gradient` adds its first operand back to where each
// element came from, in the shape of its second. `amax` is the maximum along `axis`.

#include "graph/operators/window.h"

#include <fmt/core.h>

#include "graph/element.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

// The bound keeps every product in `Windows` far from overflowing.
Shape window_list(const Operator& op, const char* name, std::size_t count, std::int64_t least) {
  constexpr std::int64_t most = 1 << 20;
  Shape list = op.attributes.contains(name) ? list_attribute(op, name) : Shape(count, least);
  if (list.size() != count || std::ranges::any_of(list, [&](auto one) { return one < least || one > most; }))
    throw InputError(fmt::format("`{}` must be {} numbers from {} to {}, not {}", name, count, least, most,
                                 text_of(list)));
  return list;
}

std::size_t window_axes(const Operator& op) { return list_attribute(op, "size").size(); }

TensorType unfold_type(const Operator& op, OperandTypes operands) {
  const element::Windows windows = windows_of(op, operands[0].shape);
  real_attribute(op, "fill", 0);
  const Shape places{windows.z.places, windows.y.places, windows.x.places};
  TensorType type = operands[0];
  type.shape.resize(type.shape.size() - window_axes(op));
  type.shape.push_back(windows.z.taps * windows.y.taps * windows.x.taps);
  type.shape.insert(type.shape.end(), places.end() - static_cast<std::ptrdiff_t>(window_axes(op)),
                    places.end());
  return type;
}

void unfold(const Operator& op, Operands operands, Tensor& result) {
  const element::Windows windows = windows_of(op, operands[0]->shape());
  with_element_type(result.dtype(), [&]<class T>(T) {
    const T* const images = operands[0]->values<T>().data();
    const T padding = element::convert<T>(real_attribute(op, "fill", 0));
    T* out = result.values<T>().data();
    for (std::int64_t number = 0, rows = result.count() / windows.x.places; number < rows; ++number) {
      const element::Windows::Row row = windows.row(number);
      for (std::int64_t place = 0; place < windows.x.places; ++place)
        *out++ = windows.unfolded(images, row, place, padding);
    }
  });
}

TensorType unfold_gradient_type(const Operator& op, OperandTypes operands) {
  require_shape(operands[0], unfold_type(op, operands.subspan(1)).shape, "the gradient");
  return operands[1];
}

void unfold_gradient(const Operator& op, Operands operands, Tensor& result) {
  const element::Windows windows = windows_of(op, result.shape());
  with_real_type(result.dtype(), [&]<class T>(T) {
    const T* const gradient = operands[0]->values<T>().data();
    std::int64_t i = 0;
    for (T& sum : result.values<T>()) sum = windows.folded(gradient, i++);
  });
}

Signatures splits_before_windows(const TypedOperator& typed) {
  Signatures signatures;
  for (std::size_t axis = 0; axis + window_axes(typed.op) < typed.operands.back().shape.size(); ++axis)
    signatures.push_back({std::vector(typed.operands.size(), split(axis)), split(axis)});
  return signatures;
}

// Each addend would bring its own padding.
Signatures unfold_layouts(const TypedOperator& typed, std::int64_t) {
  const bool is_linear = real_attribute(typed.op, "fill", 0) == 0;
  return is_linear ? splits_before_windows(typed) + linear_in_all(typed) : splits_before_windows(typed);
}

std::size_t amax_axis(const Operator& op, const Shape& shape) {
  return axis_within(shape, integer_attribute(op, "axis", -1));
}

TensorType amax_type(const Operator& op, OperandTypes operands) {
  TensorType type = operands[0];
  const std::size_t axis = amax_axis(op, type.shape);
  if (type.shape[axis] == 0) throw InputError(fmt::format("axis {} is empty, so it has no maximum", axis));
  type.shape[axis] = 1;
  if (!flag_attribute(op, "keepdims"))
    type.shape.erase(type.shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return type;
}

void amax(const Operator& op, Operands operands, Tensor& result) {
  const element::Largest largest = largest_of(op, operands[0]->shape());
  with_element_type(result.dtype(), [&]<class T>(T) {
    const T* const x = operands[0]->values<T>().data();
    std::int64_t i = 0;
    for (T& out : result.values<T>()) out = largest(x, i++);
  });
}

// Equal maxima share the gradient evenly, as in PyTorch.
NodeId amax_gradient(const Backward& back) {
  const Attributes along{{"axes", integer_attribute(back.op, "axis", -1)},
                         {"keepdims", integer_attribute(back.op, "keepdims", 0)}};
  const auto spread = [&](NodeId node) { return back.apply("spread", {node, back.operand()}, along); };
  const NodeId winners = back.like_operand(back.apply("eq", {back.operand(), spread(back.result)}));
  const NodeId share = back.apply("div", {back.gradient, back.apply("sum", {winners}, along)});
  return back.apply("mul", {winners, spread(share)});
}

Signatures amax_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t reduced = amax_axis(typed.op, typed.operands[0].shape);
  const std::size_t dropped = flag_attribute(typed.op, "keepdims") ? 0 : 1;
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.operands[0].shape.size(); ++axis)
    if (axis != reduced) signatures.push_back({{split(axis)}, split(axis < reduced ? axis : axis - dropped)});
  return signatures;
}

}  // namespace

element::Windows windows_of(const Operator& op, const Shape& images) {
  const std::size_t axes = window_axes(op);
  if (axes == 0 || axes > std::min<std::size_t>(images.size(), 3))
    throw InputError(
        fmt::format("a window has one to three axes, and no more than the shape {}", text_of(images)));
  const Shape size = window_list(op, "size", axes, 1);
  const Shape strides = window_list(op, "strides", axes, 1);
  const Shape dilations = window_list(op, "dilations", axes, 1);
  const Shape pads = window_list(op, "pads", 2 * axes, 0);
  std::array<element::WindowAxis, 3> all;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const std::int64_t length = images[images.size() - axes + axis];
    const std::int64_t room =
        pads[axis] + length + pads[axes + axis] - (size[axis] - 1) * dilations[axis] - 1;
    if (room < 0)
      throw InputError(
          fmt::format("the window {} does not fit the shape {}", text_of(size), text_of(images)));
    all[3 - axes + axis] = {length,        size[axis],      room / strides[axis] + 1,
                            strides[axis], dilations[axis], pads[axis]};
  }
  return {all[0], all[1], all[2]};
}

element::Largest largest_of(const Operator& op, const Shape& operand) {
  const std::size_t axis = amax_axis(op, operand);
  const Folded folded = fold(operand, axis, axis + 1);
  return {folded.length, folded.inner};
}

OperatorFamily window_operators() {
  const std::vector<std::string> window_attributes{"size", "strides", "dilations", "pads", "fill"};
  return {{.name = "unfold",
           .arity = {1, 1},
           .attributes = window_attributes,
           .type = unfold_type,
           .kernel = unfold,
           .gradient = by_gradient_operator,
           .layouts = unfold_layouts},
          {.name = "unfold_gradient",
           .arity = {2, 2},
           .domain = Domain::reals,
           .attributes = window_attributes,
           .type = unfold_gradient_type,
           .kernel = unfold_gradient,
           .layouts = [](const TypedOperator& typed,
                         std::int64_t) { return splits_before_windows(typed) + linear_in(typed, {0}); }},
          {.name = "amax",
           .arity = {1, 1},
           .attributes = {"axis", "keepdims"},
           .type = amax_type,
           .kernel = amax,
           .gradient = amax_gradient,
           .layouts = amax_layouts}};
}

}  // namespace rehearse::detail
