#pragma once

#include "exec/cuda/kernels.h"

// The families that `add_row_kernels` adds besides its own.
namespace rehearse::detail::cuda {

void add_selection_kernels(OperatorKernels& kernels);
void add_position_kernels(OperatorKernels& kernels);
void add_attention_kernels(OperatorKernels& kernels);

}  // namespace rehearse::detail::cuda
