#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "exec/cuda/checked.h"
#include "exec/device/accelerator.h"

namespace rehearse::detail::cuda {

// Where kernels are queued, with the memory that they may use among themselves.
struct Queue {
  static constexpr std::size_t workspace_bytes = 4U << 20U;

  cudaStream_t stream = nullptr;
  std::byte* workspace = nullptr;
  cublasHandle_t blas = nullptr;
};

// Every kernel that `launch` can start. The list is filled as the module is loaded.
inline std::vector<const void*>& all_kernels() {
  static std::vector<const void*> kernels;
  return kernels;
}

using DeviceOperands = std::span<const DeviceTensor>;

// Each does what the operator of its name does on the CPU, for a result that is not empty and is no operand.
using OperatorKernel = void (*)(const Queue&, const Operator&, DeviceOperands, const DeviceTensor& result);
using OperatorKernels = std::map<std::string, OperatorKernel, std::less<>>;

void add_elementwise_kernels(OperatorKernels& kernels);
void add_moving_kernels(OperatorKernels& kernels);
void add_row_kernels(OperatorKernels& kernels);
void add_product_kernels(OperatorKernels& kernels);

void copy_bytes(const Queue& queue, std::span<std::byte> to, std::span<const std::byte> from);
void fill_tensor(const Queue& queue, const DeviceTensor& tensor, double value);

// As their namesakes in `runtime/`. The first is for any function but an operator.
void evaluate_function(const Queue& queue, const Plan& plan, const Function& function,
                       DeviceOperands operands, const DeviceTensor& result);
void add_to(const Queue& queue, Arithmetic arithmetic, const DeviceTensor& sum, const DeviceTensor& addend);
// In modular arithmetic it also turns any integers into residues.
void scale(const Queue& queue, Arithmetic arithmetic, Fraction factor, const DeviceTensor& operand,
           const DeviceTensor& result);
void fill_with_garbage(const Queue& queue, Arithmetic arithmetic, const DeviceTensor& tensor,
                       std::uint64_t seed);

}  // namespace rehearse::detail::cuda
