#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "graph/tensor_type.h"
#include "plan/task.h"

namespace rehearse::detail::gpu {

// In the order of `ncclDataType_t`.
enum class Element : std::uint8_t { i8, u8, i32, u32, i64, u64, f16, f32, f64, bf16, f8_e4m3, f8_e5m2 };

std::size_t bytes_of(Element element);
// `u8` stands for those that the log lacks.
DType dtype_of(Element element);

// The parts have one size. They are combined in their order, so every rank gets the same bits.
std::string reduced(std::span<const std::string> parts, Element element, Reduction reduction);
// `factor` points to one element.
void scale(std::span<char> part, Element element, const void* factor);

}  // namespace rehearse::detail::gpu
