#pragma once

#include <functional>
#include <span>

#include "exec/cuda/kernels.h"

// bf16 and f16 on the device. As on the CPU, most kernels see f32 in their place.
namespace rehearse::detail::cuda {

// Whether the operator's kernel needs no widening, because it only moves or casts elements.
bool takes_halves_as_stored(const Operator& op, std::span<const TensorType> operands,
                            const TensorType& result);

// The bytes that `compute_widened` needs.
std::size_t room_to_widen(std::span<const TensorType> operands, const TensorType& result);
// Queues f32 copies of the operands in `room`, then whatever `compute` queues, and then the result's
// rounding.
void compute_widened(const Queue& queue, std::span<std::byte> room, DeviceOperands operands,
                     const DeviceTensor& result,
                     const std::function<void(DeviceOperands, const DeviceTensor&)>& compute);

void cast_elements(const Queue& queue, const DeviceTensor& from, const DeviceTensor& to);

// Each works in place.
void add_halves(const Queue& queue, const DeviceTensor& sum, const DeviceTensor& addend);
void scale_halves(const Queue& queue, const DeviceTensor& tensor, Fraction factor);
void spoil_halves(const Queue& queue, const DeviceTensor& tensor);

}  // namespace rehearse::detail::cuda
