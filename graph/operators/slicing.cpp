// Cutting and joining along `axis`. `slice_gradient` puts its first operand where the slice came from, in
// zeros of the shape of its second.

#include <fmt/core.h>

#include "graph/operators/geometry.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

std::size_t axis_of(const Operator& op, const Shape& shape) {
  return axis_within(shape, integer_attribute(op, "axis", 0));
}

struct Sliced {
  Shape shape;
  View view;
};

// `start`, `stop` and `step` mean what they do in a Python slice.
Sliced slice_of(const Operator& op, const Shape& whole) {
  const std::size_t axis = axis_of(op, whole);
  const std::int64_t length = whole[axis];
  const std::int64_t step = std::clamp(integer_attribute(op, "step", 1), -length - 1, length + 1);
  if (step == 0) throw InputError("`step` must not be 0");
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto bound = [&](std::string_view name, bool is_low) {
    const std::int64_t given = integer_attribute(op, name, is_low ? -length - 1 : length);
    return std::clamp(given < 0 ? given + length : given, lowest, lowest + length);
  };
  const std::int64_t start = bound("start", step > 0);
  const std::int64_t distance = (bound("stop", step < 0) - start) * (step > 0 ? 1 : -1);

  Sliced sliced{whole, view_of(whole)};
  sliced.shape[axis] = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  sliced.view.offset = start * sliced.view.strides[axis];
  sliced.view.strides[axis] *= step;
  return sliced;
}

TensorType slice_type(const Operator& op, OperandTypes operands) {
  return {operands[0].dtype, slice_of(op, operands[0].shape).shape};
}

void slice(const Operator& op, Operands operands, Tensor& result) {
  copy_view(result.shape(), *operands[0], slice_of(op, operands[0]->shape()).view, result,
            view_of(result.shape()));
}

TensorType slice_gradient_type(const Operator& op, OperandTypes operands) {
  require_shape(operands[0], slice_of(op, operands[1].shape).shape, "the gradient");
  return operands[1];
}

void slice_gradient(const Operator& op, Operands operands, Tensor& result) {
  const Shape& part = operands[0]->shape();
  fill(result, 0);
  copy_view(part, *operands[0], view_of(part), result, slice_of(op, result.shape()).view);
}

Signatures other_axes_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t axis = axis_of(typed.op, typed.result.shape);
  return elementwise_splits(typed, axis, axis + 1) + linear_in_all(typed);
}

Signatures slice_gradient_layouts(const TypedOperator& typed, std::int64_t parts) {
  return other_axes_layouts(typed, parts) + linear_in(typed, {0}) + AxisSignature{{copied, addends}, copied};
}

TensorType concat_type(const Operator& op, OperandTypes operands) {
  const std::size_t axis = axis_of(op, operands[0].shape);
  TensorType type = operands[0];
  for (const TensorType& operand : operands.subspan(1)) {
    Shape expected = operands[0].shape;
    if (axis < operand.shape.size()) expected[axis] = operand.shape[axis];
    if (operand.shape != expected)
      throw InputError(fmt::format("the shapes {} and {} may differ only on axis {}",
                                   text_of(operands[0].shape), text_of(operand.shape), axis));
    type.shape[axis] += operand.shape[axis];
    check_type(type);
  }
  return type;
}

void concat(const Operator& op, Operands operands, Tensor& result) {
  const std::size_t axis = axis_of(op, result.shape());
  Shape begin(result.shape().size(), 0);
  for (const Tensor* const operand : operands) {
    write_box(result, {begin, operand->shape()}, *operand);
    begin[axis] += operand->shape()[axis];
  }
}

NodeId concat_gradient(const Backward& back) {
  const std::size_t axis = axis_of(back.op, back.shape(back.result));
  const auto length = [&](NodeId node) { return back.builder.node(node).type.shape[axis]; };
  std::int64_t start = 0;
  for (std::size_t earlier = 0; earlier < back.wanted; ++earlier) start += length(back.operands[earlier]);
  return back.apply("slice", {back.gradient},
                    {{"axis", static_cast<std::int64_t>(axis)},
                     {"start", start},
                     {"stop", start + length(back.operand())}});
}

}  // namespace

View operators::sliced_view(const Operator& op, const Shape& operand) { return slice_of(op, operand).view; }

OperatorFamily slicing_operators() {
  const std::vector<std::string> slice_attributes{"axis", "start", "stop", "step"};
  return {{.name = "slice",
           .arity = {1, 1},
           .attributes = slice_attributes,
           .type = slice_type,
           .kernel = slice,
           .gradient = by_gradient_operator,
           .layouts = other_axes_layouts,
           .rearranges = true},
          {.name = "slice_gradient",
           .arity = {2, 2},
           .domain = Domain::reals,
           .attributes = slice_attributes,
           .type = slice_gradient_type,
           .kernel = slice_gradient,
           .layouts = slice_gradient_layouts},
          {.name = "concat",
           .domain = Domain::any,
           .attributes = {"axis"},
           .type = concat_type,
           .kernel = concat,
           .gradient = concat_gradient,
           .layouts = other_axes_layouts,
           .rearranges = true}};
}

}  // namespace rehearse::detail
