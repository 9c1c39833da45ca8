// Operators that convert, choose or make elements, with no arithmetic.

#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

NodeId no_gradient(const Backward&) { return none<NodeId>; }

TensorType cast_type(const Operator& op, OperandTypes operands) {
  return {dtype_attribute(op, "dtype"), operands[0].shape};
}

void cast(const Operator&, Operands operands, Tensor& result) { cast_into(*operands[0], result); }

NodeId cast_gradient(const Backward& back) { return back.like_operand(back.gradient); }

// Widening is exact, so addends of 16 bits can wait for their sum in f32.
Signatures cast_layouts(const TypedOperator& typed, std::int64_t parts) {
  const DType to = typed.result.dtype;
  const bool widens = is_half(typed.operands[0].dtype) && is_real(to) && !is_half(to);
  return widens ? linear_layouts(typed, parts) : elementwise_splits(typed);
}

TensorType full_type(const Operator& op, OperandTypes operands) {
  real_attribute(op, "value");
  return op.attributes.contains("dtype") ? cast_type(op, operands) : operands[0];
}

// Only the operand's shape matters, and an addend has the whole shape.
Signatures full_layouts(const TypedOperator& typed, std::int64_t) {
  return elementwise_splits(typed) + AxisSignature{{addends}, copied};
}

TensorType where_type(const Operator&, OperandTypes operands) {
  require_dtype(operands[0], DType::boolean, "the condition");
  require_dtype(operands[2], operands[1].dtype, "the second choice");
  return {operands[1].dtype,
          broadcast_shape(operands[0].shape, broadcast_shape(operands[1].shape, operands[2].shape))};
}

void where_kernel(const Operator&, Operands operands, Tensor& result) {
  std::array<View, 3> views;
  for (std::size_t v = 0; v < views.size(); ++v)
    views[v] = broadcast_view(operands[v]->shape(), result.shape().size());
  const std::span<const bool> condition = operands[0]->values<bool>();
  with_element_type(result.dtype(), [&]<class T>(T) {
    const std::span<const T> yes = operands[1]->values<T>();
    const std::span<const T> no = operands[2]->values<T>();
    T* out = result.values<T>().data();
    for_each_stretch(result.shape(), views, [&](std::int64_t length, const std::array<Spacing, 3> at) {
      for (std::int64_t i = 0; i < length; ++i) *out++ = condition[at[0][i]] ? yes[at[1][i]] : no[at[2][i]];
    });
  });
}

NodeId where_gradient(const Backward& back) {
  std::vector operands{back.operands[0], back.gradient, back.gradient};
  operands[back.wanted == 1 ? 2 : 1] = back.apply("full_like", {back.gradient}, {{"value", 0}});
  return back.unbroadcast(back.apply("where", operands));
}

}  // namespace

OperatorFamily value_operators() {
  return {{.name = "cast",
           .arity = {1, 1},
           .attributes = {"dtype"},
           .type = cast_type,
           .kernel = cast,
           .gradient = cast_gradient,
           .layouts = cast_layouts},
          {.name = "detach",
           .arity = {1, 1},
           .type = same_type,
           .kernel = copy_elements,
           .gradient = no_gradient,
           .layouts = linear_layouts,
           .rearranges = true},
          {.name = "full_like",
           .arity = {1, 1},
           .attributes = {"value", "dtype"},
           .type = full_type,
           .kernel = [](const Operator& op, Operands,
                        Tensor& result) { fill(result, real_attribute(op, "value")); },
           .gradient = no_gradient,
           .layouts = full_layouts},
          {.name = "where",
           .arity = {3, 3},
           .type = where_type,
           .kernel = where_kernel,
           .gradient = where_gradient,
           .layouts = [](const TypedOperator& typed, std::int64_t) {
             return elementwise_splits(typed) + linear_in(typed, {1, 2});
           }}};
}

}  // namespace rehearse::detail
