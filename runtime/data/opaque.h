#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/hash.h"
#include "runtime/data/elements.h"

// An opaque kernel mixes a hash of each operand into a seed, and fills its result from that. So every element
// of the result depends on every bit of every operand. A hash is a sum over the elements, so that a device's
// threads can share the work.
namespace rehearse::detail {

inline std::uint64_t opaque_seed(std::string_view name, std::uint64_t result_bytes) {
  return mix(hash_bytes(name), result_bytes);
}

template <class T>
constexpr std::uint64_t element_hash(T value, std::int64_t position) {
  if constexpr (std::is_floating_point_v<T>) {
    return mix(position + 1, std::bit_cast<std::uint64_t>(static_cast<double>(value)));
  } else {
    return mix(position + 1, static_cast<std::uint64_t>(value));
  }
}

template <class T>
constexpr T seeded_element(std::uint64_t seed, std::int64_t position, bool is_modular) {
  const std::uint64_t bits = mix(seed, position);
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(static_cast<double>(bits >> 11U) * 0x1p-52 - 1);
  } else {
    return static_cast<T>(is_modular ? bits % modulus : bits % 2);
  }
}

}  // namespace rehearse::detail
