#include "graph/effort.h"

#include <algorithm>

#include "graph/attributes.h"

namespace rehearse::detail {

bool reads_only_its_result(const Operator& op) { return op.name == "embedding" || op.name == "slice"; }

double operation_count(const Operator& op, const TensorType& first_operand, const TensorType& result) {
  const auto elements = static_cast<double>(result.count());
  if (reads_only_its_result(op)) return elements;
  if (op.name != "matmul") return std::max(elements, static_cast<double>(first_operand.count()));
  const Shape& shape = first_operand.shape;
  const std::int64_t depth = shape[shape.size() - (flag_attribute(op, "transpose_a") ? 2 : 1)];
  return elements * static_cast<double>(std::max<std::int64_t>(2 * depth, 1));
}

}  // namespace rehearse::detail
