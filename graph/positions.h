#pragma once

#include "base/hash.h"
#include "graph/element.h"

// Elements that follow from their position, as plain data and arithmetic that any device's kernels can share.
namespace rehearse::detail::element {

template <class T>
struct Progression {
  T step;
  std::int64_t first;

  constexpr T operator()(T start, std::int64_t i) const {
    return Add{}(start, Mul{}(step, static_cast<T>(Add{}(first, i))));
  }
};

constexpr std::uint64_t seed_of_key(const std::int64_t* key, std::int64_t length) {
  std::uint64_t seed = 0;
  for (std::int64_t i = 0; i < length; ++i) seed = mix(seed, static_cast<std::uint64_t>(key[i]));
  return seed;
}

// It multiplies, as PyTorch does, so that a dropped NaN is not hidden.
template <class T>
constexpr T dropped_out(T x, double probability, std::uint64_t seed, std::int64_t position) {
  const double draw = static_cast<double>(mix(seed, static_cast<std::uint64_t>(position)) >> 11U) * 0x1p-53;
  return x * static_cast<T>(draw < probability ? 0 : 1 / (1 - probability));
}

}  // namespace rehearse::detail::element
