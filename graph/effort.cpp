#include "graph/effort.h"

#include <algorithm>
#include <array>

#include "graph/attributes.h"
#include "graph/operators/attention.h"

namespace rehearse::detail {

bool reads_only_its_result(const Operator& op) {
  return op.name == "embedding" || op.name == "slice" || op.name == "gather";
}

double operation_count(const Operator& op, std::span<const TensorType> operands, const TensorType& result) {
  if (op.name == "attention" || op.name == "attention_gradient")
    return operators::attention_operations(op, operands);
  const TensorType& first_operand = operands[0];
  const auto elements = static_cast<double>(result.count());
  if (reads_only_its_result(op)) return elements;
  if (op.name != "matmul") return std::max(elements, static_cast<double>(first_operand.count()));
  const Shape& shape = first_operand.shape;
  const std::int64_t depth = shape[shape.size() - (flag_attribute(op, "transpose_a") ? 2 : 1)];
  return elements * static_cast<double>(std::max<std::int64_t>(2 * depth, 1));
}

}  // namespace rehearse::detail
