#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "graph/gradients.h"
#include "graph/operators/families.h"
#include "graph/rows.h"

// What the families of operators share.
namespace rehearse::detail::operators {

using Domain = OperatorDefinition::Domain;
using Signatures = std::vector<AxisSignature>;

constexpr AxisLayout copied = AxisLayout::broadcast();
constexpr AxisLayout addends = AxisLayout::partial();
constexpr AxisLayout split(std::size_t axis) { return AxisLayout::split(axis); }

// Like `with_element_type`, for the dtypes of one domain only.
template <Domain domain, class Action>
void with_type_in(DType dtype, const Action& action) {
  if constexpr (domain == Domain::reals) {
    with_real_type(dtype, action);
  } else if constexpr (domain == Domain::numbers) {
    with_number_type(dtype, action);
  } else {
    with_element_type(dtype, action);
  }
}

// The shape that two broadcast to, as in NumPy. Throws if there is none.
Shape broadcast_shape(const Shape& first, const Shape& second);
// The shape rule for operands that all have the type of the result.
TensorType same_type(const Operator& op, OperandTypes operands);
void require_dtype(const TensorType& type, DType dtype, std::string_view noun);
void require_shape(const TensorType& type, const Shape& shape, std::string_view noun);

// The kernel of an operator that changes no element.
void copy_elements(const Operator& op, Operands operands, Tensor& result);
// The gradient rule that applies `NAME_gradient`, with the same attributes, to the result's gradient and the
// operands.
NodeId by_gradient_operator(const Backward& back);

// How an operand lies when the result that it is broadcast to is split on `axis`.
AxisLayout broadcast_split(const Shape& operand, const Shape& result, std::size_t axis);
// The result split on each axis in turn, with all operands broadcast to it, leaving out the axes in
// [`whole_from`, `whole_to`).
Signatures elementwise_splits(const TypedOperator& typed, std::size_t whole_from = 0,
                              std::size_t whole_to = 0);
// For an operator that is linear in these operands taken together: they are addends and the rest copies.
AxisSignature linear_in(const TypedOperator& typed, std::initializer_list<std::size_t> operands);
AxisSignature linear_in_all(const TypedOperator& typed);
Signatures operator+(Signatures signatures, AxisSignature one_more);

// The layout rules of an elementwise operator that is not linear, and of one that is linear in all operands.
Signatures nonlinear_layouts(const TypedOperator& typed, std::int64_t parts);
Signatures linear_layouts(const TypedOperator& typed, std::int64_t parts);

using element::Folded;
Folded fold(const Shape& shape, std::size_t from, std::size_t to);

}  // namespace rehearse::detail::operators
