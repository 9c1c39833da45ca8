#pragma once

#include <span>

#include "graph/operator.h"
#include "graph/tensor_type.h"

namespace rehearse::detail {

// Whether it picks its result out of an operand, and leaves the rest of that untouched.
bool reads_only_its_result(const Operator& op);

// An estimate: 2mnk for a matrix product, the same for those within attention, and one for each element for
// all else.
double operation_count(const Operator& op, std::span<const TensorType> operands, const TensorType& result);

}  // namespace rehearse::detail
