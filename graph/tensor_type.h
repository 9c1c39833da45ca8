#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rehearse::detail {

// Operators take the first six. The others only size and label a rank program's buffers.
// Traces store these numbers, so new ones go at the end.
enum class DType : std::uint8_t { f32, f64, i64, boolean, f16, bf16, i32, i8, u8 };

std::span<const std::string_view> dtype_names();
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::uint32_t bytes_of(DType dtype);
// A real of 16 bits.
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_real(DType dtype) { return dtype == DType::f32 || dtype == DType::f64 || is_half(dtype); }
// The dtype in which values of this one are computed.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

// No axes is a scalar, which has one element. An axis may have length 0.
using Shape = std::vector<std::int64_t>;

std::int64_t element_count(const Shape& shape);
std::string text_of(const Shape& shape);  // "[5, 3]"

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  std::int64_t count() const { return element_count(shape); }
  std::uint64_t bytes() const { return static_cast<std::uint64_t>(count()) * bytes_of(dtype); }
  auto operator<=>(const TensorType&) const = default;
};

std::string text_of(const TensorType& type);  // "f32[5, 3]"

// A rectangular part of a tensor.
struct Box {
  Shape begin;
  Shape shape;

  auto operator<=>(const Box&) const = default;
};

}  // namespace rehearse::detail
