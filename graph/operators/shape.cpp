// Operators that keep every element and change the axes. `expand` also repeats them.

#include <fmt/core.h>

#include <numeric>

#include "graph/operators/geometry.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

TensorType reshape_type(const Operator& op, OperandTypes operands) {
  const Shape asked = list_attribute(op, "shape");
  TensorType type{operands[0].dtype, asked};
  const auto open = std::ranges::find(type.shape, -1);
  const bool has_open = open != type.shape.end();
  if (std::ranges::count(asked, -1) > 1) throw InputError("only one length of the shape may be -1");
  if (has_open) *open = 1;
  check_type(type);
  if (has_open && type.count() == 0) throw InputError("-1 could be any length in a shape that has a 0");
  if (has_open) *open = operands[0].count() / type.count();
  if (type.count() != operands[0].count())
    throw InputError(fmt::format("the {} elements of the shape {} do not fit the shape {}",
                                 operands[0].count(), text_of(operands[0].shape), text_of(asked)));
  return type;
}

NodeId reshape_gradient(const Backward& back) {
  return back.apply("reshape", {back.gradient}, {{"shape", back.shape(back.operand())}});
}

// The axis of `to` that begins where `axis` of `from` does: as many elements lie before both.
std::optional<std::size_t> matching_axis(const Shape& from, std::size_t axis, const Shape& to) {
  const auto through = static_cast<std::ptrdiff_t>(axis) + 1;
  if (axis < to.size() && std::equal(from.begin(), from.begin() + through, to.begin())) return axis;
  if (from[axis] == 1 || element_count(from) == 0) return std::nullopt;
  const std::int64_t before = fold(from, axis, axis).outer;
  for (std::size_t other = 0; other < to.size(); ++other)
    if (to[other] > 1 && fold(to, other, other).outer == before) return other;
  return std::nullopt;
}

// Axes of different lengths are cut at the same elements only if both are cut evenly.
Signatures reshape_layouts(const TypedOperator& typed, std::int64_t parts) {
  const Shape& from = typed.operands[0].shape;
  const Shape& to = typed.result.shape;
  Signatures signatures;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const std::optional<std::size_t> other = matching_axis(from, axis, to);
    if (other && (from[axis] == to[*other] || std::gcd(from[axis], to[*other]) % parts == 0))
      signatures.push_back({{split(axis)}, split(*other)});
  }
  return signatures + linear_in_all(typed);
}

// As in PyTorch, -1 keeps the length that an axis has.
TensorType expanded_type(const Operator& op, OperandTypes operands) {
  const Shape& from = operands[0].shape;
  const Shape asked = list_attribute(op, "shape");
  Shape shape = asked;
  bool fits = from.size() <= shape.size();
  for (std::size_t axis = 0; fits && axis < from.size(); ++axis) {
    std::int64_t& length = shape[shape.size() - from.size() + axis];
    if (length == -1) length = from[axis];
    fits = from[axis] == 1 || from[axis] == length;
  }
  if (!fits)
    throw InputError(fmt::format("the shape {} cannot be broadcast to {}", text_of(from), text_of(asked)));
  return {operands[0].dtype, shape};
}

void expand_elements(const Operator&, Operands operands, Tensor& result) {
  copy_view(result.shape(), *operands[0], broadcast_view(operands[0]->shape(), result.shape().size()), result,
            view_of(result.shape()));
}

Operator with_local_shape(const TypedOperator& typed, std::span<const Box>, const Box& result) {
  return with_attribute(typed.op, "shape", result.shape);
}

// For each axis of the result, the operand's axis that it was.
using AxisOrder = std::vector<std::size_t>;

// `transpose` swaps its two `axes`, and `permute` lists them all. Without `axes`, both reverse the order.
AxisOrder order_of(const Operator& op, const Shape& shape) {
  AxisOrder order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (!op.attributes.contains("axes")) return {order.rbegin(), order.rend()};
  const Shape axes = list_attribute(op, "axes");
  AxisOrder named;
  for (const std::int64_t axis : axes) named.push_back(axis_within(shape, axis));
  if (op.name == "transpose") {
    if (named.size() != 2) throw InputError(fmt::format("it swaps two axes, not {}", text_of(axes)));
    std::swap(order[named[0]], order[named[1]]);
    return order;
  }
  if (!std::ranges::is_permutation(named, order))
    throw InputError(
        fmt::format("{} must name each axis of the shape {} once", text_of(axes), text_of(shape)));
  return named;
}

Shape in_order(const Shape& values, const AxisOrder& order) {
  Shape ordered;
  for (const std::size_t axis : order) ordered.push_back(values[axis]);
  return ordered;
}

TensorType permuted_type(const Operator& op, OperandTypes operands) {
  return {operands[0].dtype, in_order(operands[0].shape, order_of(op, operands[0].shape))};
}

void permute(const Operator& op, Operands operands, Tensor& result) {
  copy_view(result.shape(), *operands[0], permuted_view(op, operands[0]->shape()), result,
            view_of(result.shape()));
}

NodeId permute_gradient(const Backward& back) {
  const AxisOrder order = order_of(back.op, back.shape(back.operand()));
  Shape inverse(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return back.apply("permute", {back.gradient}, {{"axes", inverse}});
}

Signatures permute_layouts(const TypedOperator& typed, std::int64_t) {
  const AxisOrder order = order_of(typed.op, typed.operands[0].shape);
  Signatures signatures;
  for (std::size_t axis = 0; axis < order.size(); ++axis)
    signatures.push_back({{split(order[axis])}, split(axis)});
  return signatures + linear_in_all(typed);
}

OperatorDefinition permutation(const char* name) {
  return {.name = name,
          .arity = {1, 1},
          .attributes = {"axes"},
          .type = permuted_type,
          .kernel = permute,
          .gradient = permute_gradient,
          .layouts = permute_layouts,
          .rearranges = true};
}

}  // namespace

View operators::permuted_view(const Operator& op, const Shape& operand) {
  return {0, in_order(view_of(operand).strides, order_of(op, operand))};
}

OperatorFamily shape_operators() {
  return {{.name = "reshape",
           .arity = {1, 1},
           .attributes = {"shape"},
           .type = reshape_type,
           .kernel = copy_elements,
           .gradient = reshape_gradient,
           .layouts = reshape_layouts,
           .local_form = with_local_shape,
           .rearranges = true},
          {.name = "expand",
           .arity = {1, 1},
           .attributes = {"shape"},
           .type = expanded_type,
           .kernel = expand_elements,
           .gradient = [](const Backward& back) { return back.unbroadcast(back.gradient); },
           .layouts = linear_layouts,
           .local_form = with_local_shape,
           .rearranges = true},
          permutation("permute"),
          permutation("transpose")};
}

}  // namespace rehearse::detail
