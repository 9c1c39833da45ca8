#include "record/gpu/nccl/reduce.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace rehearse::detail::gpu {
namespace {

// A floating-point type that C++20 lacks. Arithmetic on it is done in `float`.
template <class Bits, int mantissa_bits, bool has_infinity>
struct Narrow {
  static constexpr int exponent_bits = 8 * sizeof(Bits) - 1 - mantissa_bits;
  static constexpr int least_exponent = 2 - (1 << (exponent_bits - 1));
  static constexpr std::uint32_t sign = 1U << (exponent_bits + mantissa_bits);
  static constexpr std::uint32_t nan = sign - 1;
  static constexpr std::uint32_t overflow = has_infinity ? nan >> mantissa_bits << mantissa_bits : nan;

  Bits bits = 0;

  Narrow() = default;
  explicit Narrow(float value)
      : bits(static_cast<Bits>((std::signbit(value) ? sign : 0) | rounded(std::abs(value)))) {}

  static std::uint32_t rounded(float size) {
    if (!std::isfinite(size)) return std::isnan(size) ? nan : overflow;
    const int exponent = size == 0 ? least_exponent : std::max(std::ilogb(size), least_exponent);
    // A mantissa that rounds up carries into the exponent by itself.
    const auto steps = static_cast<std::uint32_t>(std::lrint(std::scalbn(size, mantissa_bits - exponent)));
    return std::min(overflow,
                    (static_cast<std::uint32_t>(exponent - least_exponent) << mantissa_bits) + steps);
  }

  explicit operator float() const {
    const std::uint32_t size = bits & nan;
    const int exponent = std::max(static_cast<int>(size >> mantissa_bits), 1) - 1;
    const float value = size < overflow ? std::scalbn(static_cast<float>(size - (exponent << mantissa_bits)),
                                                      exponent + least_exponent - mantissa_bits)
                        : has_infinity && size == overflow ? std::numeric_limits<float>::infinity()
                                                           : std::numeric_limits<float>::quiet_NaN();
    return (bits & sign) != 0 ? -value : value;
  }
};

template <class T>
using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

void with_type(Element element, const auto& action) {
  switch (element) {
    case Element::i8:
      return action(std::int8_t{});
    case Element::u8:
      return action(std::uint8_t{});
    case Element::i32:
      return action(std::int32_t{});
    case Element::u32:
      return action(std::uint32_t{});
    case Element::i64:
      return action(std::int64_t{});
    case Element::u64:
      return action(std::uint64_t{});
    case Element::f16:
      return action(Narrow<std::uint16_t, 10, true>{});
    case Element::f32:
      return action(float{});
    case Element::f64:
      return action(double{});
    case Element::bf16:
      return action(Narrow<std::uint16_t, 7, true>{});
    case Element::f8_e4m3:
      return action(Narrow<std::uint8_t, 3, false>{});
    case Element::f8_e5m2:
      return action(Narrow<std::uint8_t, 2, true>{});
  }
}

template <class T>
Wide<T> load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<Wide<T>>(value);
}

template <class T>
void store(void* bytes, Wide<T> wide) {
  const T value(wide);
  std::memcpy(bytes, &value, sizeof value);
}

template <class T>
T combined(T a, T b, Reduction reduction) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  if (reduction == Reduction::min) return std::min(a, b);
  if (reduction == Reduction::max) return std::max(a, b);
  return static_cast<T>(reduction == Reduction::product ? Wrapping(a) * Wrapping(b)
                                                        : Wrapping(a) + Wrapping(b));
}

}  // namespace

std::size_t bytes_of(Element element) {
  std::size_t bytes = 0;
  with_type(element, [&](auto value) { bytes = sizeof value; });
  return bytes;
}

DType dtype_of(Element element) {
  using enum DType;
  constexpr std::array dtypes{i8, u8, i32, u8, i64, u8, f16, f32, f64, bf16, u8, u8};
  return dtypes.at(index(element));
}

std::string reduced(std::span<const std::string> parts, Element element, Reduction reduction) {
  std::string result(parts[0].size(), '\0');
  with_type(element, [&]<class T>(T /*any*/) {
    for (std::size_t at = 0; at < result.size(); at += sizeof(T)) {
      Wide<T> value = load<T>(&parts[0][at]);
      for (const std::string& part : parts.subspan(1)) value = combined(value, load<T>(&part[at]), reduction);
      using Quotient = std::conditional_t<std::is_integral_v<T> && sizeof(T) == 1, int, Wide<T>>;
      if (reduction == Reduction::avg)
        value = static_cast<Wide<T>>(value / static_cast<Quotient>(parts.size()));
      store<T>(&result[at], value);
    }
  });
  return result;
}

void scale(std::span<char> part, Element element, const void* factor) {
  with_type(element, [&]<class T>(T /*any*/) {
    for (std::size_t at = 0; at < part.size(); at += sizeof(T))
      store<T>(&part[at], combined(load<T>(&part[at]), load<T>(factor), Reduction::product));
  });
}

}  // namespace rehearse::detail::gpu
