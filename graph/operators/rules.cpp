#include "graph/operators/rules.h"

#include <fmt/core.h>

namespace rehearse::detail::operators {

AxisLayout broadcast_split(const Shape& operand, const Shape& result, std::size_t axis) {
  const std::size_t missing = result.size() - operand.size();
  return axis >= missing && operand[axis - missing] == result[axis] ? split(axis - missing) : copied;
}

Shape broadcast_shape(const Shape& first, const Shape& second) {
  const bool first_is_longer = first.size() >= second.size();
  Shape result = first_is_longer ? first : second;
  const Shape& shorter = first_is_longer ? second : first;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& length = result[axis + result.size() - shorter.size()];
    if (length == 1) length = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != length)
      throw InputError(
          fmt::format("the shapes {} and {} cannot be broadcast together", text_of(first), text_of(second)));
  }
  return result;
}

TensorType same_type(const Operator&, OperandTypes operands) {
  for (const TensorType& operand : operands) {
    if (operand.shape != operands[0].shape)
      throw InputError(fmt::format("its operands must share a shape, but have {} and {}",
                                   text_of(operands[0].shape), text_of(operand.shape)));
  }
  return operands[0];
}

void require_dtype(const TensorType& type, DType dtype, std::string_view noun) {
  if (type.dtype != dtype)
    throw InputError(fmt::format("{} must have dtype {}, not {}", noun, name_of(dtype), name_of(type.dtype)));
}

void require_shape(const TensorType& type, const Shape& shape, std::string_view noun) {
  if (type.shape != shape)
    throw InputError(fmt::format("{} must have shape {}, not {}", noun, text_of(shape), text_of(type.shape)));
}

void copy_elements(const Operator&, Operands operands, Tensor& result) {
  std::copy_n(operands[0]->bytes().begin(), operands[0]->bytes().size(), result.bytes().begin());
}

NodeId by_gradient_operator(const Backward& back) {
  std::vector operands{back.gradient};
  operands.insert(operands.end(), back.operands.begin(), back.operands.end());
  return back.apply(back.op.name + "_gradient", operands, back.op.attributes);
}

Signatures elementwise_splits(const TypedOperator& typed, std::size_t whole_from, std::size_t whole_to) {
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.result.shape.size(); ++axis) {
    if (axis >= whole_from && axis < whole_to) continue;
    AxisSignature& signature = signatures.emplace_back(AxisSignature{.result = split(axis)});
    for (const TensorType& operand : typed.operands)
      signature.operands.push_back(broadcast_split(operand.shape, typed.result.shape, axis));
  }
  return signatures;
}

AxisSignature linear_in(const TypedOperator& typed, std::initializer_list<std::size_t> operands) {
  AxisSignature signature{std::vector(typed.operands.size(), copied), addends};
  for (const std::size_t operand : operands) signature.operands[operand] = addends;
  return signature;
}

AxisSignature linear_in_all(const TypedOperator& typed) {
  return {std::vector(typed.operands.size(), addends), addends};
}

Signatures operator+(Signatures signatures, AxisSignature one_more) {
  signatures.push_back(std::move(one_more));
  return signatures;
}

Signatures nonlinear_layouts(const TypedOperator& typed, std::int64_t) { return elementwise_splits(typed); }

Signatures linear_layouts(const TypedOperator& typed, std::int64_t) {
  return elementwise_splits(typed) + linear_in_all(typed);
}

Folded fold(const Shape& shape, std::size_t from, std::size_t to) {
  Folded folded;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (axis < from ? folded.outer : axis < to ? folded.length : folded.inner) *= shape[axis];
  return folded;
}

}  // namespace rehearse::detail::operators
