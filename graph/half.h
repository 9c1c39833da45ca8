#pragma once

#include <bit>
#include <cstdint>

// The two reals of 16 bits. They only store: a value becomes a `float` for any arithmetic, and comes back
// rounded to the nearest, with ties to even. All is `constexpr`, so that a GPU's kernels can share it.
namespace rehearse::detail {

// The upper half of a `float`, with its range and 8 significant bits.
class BF16 {
 public:
  BF16() = default;
  constexpr explicit BF16(float value) : bits_(rounded(std::bit_cast<std::uint32_t>(value))) {}
  // NOLINTNEXTLINE(google-explicit-constructor): it loses nothing.
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16U); }

 private:
  static constexpr std::uint16_t rounded(std::uint32_t wide) {
    if ((wide & 0x7FFF'FFFFU) > 0x7F80'0000U) return 0x7FC0;  // Rounding could turn a NaN into infinity.
    return static_cast<std::uint16_t>((wide + 0x7FFFU + (wide >> 16U & 1U)) >> 16U);
  }

  std::uint16_t bits_;
};

// IEEE 754's binary16, with 11 significant bits. It ends at 65,504, and loses digits below 2^-14.
class F16 {
 public:
  F16() = default;
  constexpr explicit F16(float value)
      : bits_(static_cast<std::uint16_t>((std::bit_cast<std::uint32_t>(value) >> 16U & 0x8000U) |
                                         rounded(std::bit_cast<std::uint32_t>(value) & 0x7FFF'FFFFU))) {}
  // NOLINTNEXTLINE(google-explicit-constructor): it loses nothing.
  constexpr operator float() const {
    const std::uint32_t size = bits_ & 0x7FFFU;
    const std::uint32_t wide = size < 0x0400U
                                   ? std::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F)
                               : size < 0x7C00U ? (size << 13U) + exponent_gap
                                                : size << 13U | 0x7F80'0000U;
    return std::bit_cast<float>(wide | (bits_ & 0x8000U) << 16U);
  }

 private:
  static constexpr std::uint32_t exponent_gap = (127U - 15U) << 23U;

  // `size` is the bits of a `float` with no sign.
  static constexpr std::uint32_t rounded(std::uint32_t size) {
    if (size > 0x7F80'0000U) return 0x7E00U;
    if (size >= std::bit_cast<std::uint32_t>(0x1p16F)) return 0x7C00U;
    if (size >= std::bit_cast<std::uint32_t>(0x1p-14F))
      return (size - exponent_gap + 0x0FFFU + (size >> 13U & 1U)) >> 13U;
    // The floats from a half upwards are 2^-24 apart, as the subnormals are, so this sum rounds to one.
    return std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) -
           std::bit_cast<std::uint32_t>(0.5F);
  }

  std::uint16_t bits_;
};

}  // namespace rehearse::detail
