#pragma once

#include <vector>

#include "graph/operators.h"

namespace rehearse::detail {

// Calls `compute(operands, result)` with f32 in place of bf16 and f16, and rounds its result once.
template <class Compute>
void compute_widened(Operands operands, Tensor& result, const Compute& compute) {
  if (!is_half(result.dtype()) && std::ranges::none_of(operands, is_half, &Tensor::dtype))
    return compute(operands, result);
  std::vector<Tensor> copies(operands.size());
  std::vector<const Tensor*> wide(operands.begin(), operands.end());
  for (std::size_t i = 0; i < wide.size(); ++i)
    if (is_half(wide[i]->dtype())) wide[i] = &(copies[i] = cast_tensor(*wide[i], DType::f32));
  if (!is_half(result.dtype())) return compute(wide, result);
  Tensor unrounded(TensorType{DType::f32, result.shape()});
  compute(wide, unrounded);
  cast_into(unrounded, result);
}

}  // namespace rehearse::detail
