#pragma once

#include <cstdint>

#include "base/hash.h"

namespace rehearse::detail {

// Our own generator, because the standard distributions differ between libraries and a seed must mean
// the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(mix(0, seed)) {}

  std::uint64_t next() { return mix(seed_, drawn_++); }
  // In [0, bound), for a bound above 0.
  std::uint32_t below(std::uint32_t bound) {
    return static_cast<std::uint32_t>((next() >> 32U) * bound >> 32U);
  }
  // In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace rehearse::detail
