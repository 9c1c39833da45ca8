#include "graph/tensor_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/id.h"

namespace rehearse::detail {
namespace {

constexpr std::array<std::string_view, 9> names{"f32",  "f64", "i64", "bool", "f16",
                                                "bf16", "i32", "i8",  "u8"};
constexpr std::array<std::uint32_t, names.size()> sizes{4, 8, 8, 1, 2, 2, 4, 1, 1};

}  // namespace

std::span<const std::string_view> dtype_names() { return names; }

std::string_view name_of(DType dtype) { return names[index(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<DType>(found - names.begin());
}

std::uint32_t bytes_of(DType dtype) { return sizes[index(dtype)]; }

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  return count;
}

std::string text_of(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string text_of(const TensorType& type) { return std::string(name_of(type.dtype)) + text_of(type.shape); }

}  // namespace rehearse::detail
