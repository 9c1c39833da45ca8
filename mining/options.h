#pragma once

#include <cstdint>

namespace rehearse::detail {

struct MiningOptions {
  std::uint32_t window = 64;  // The most operators or earlier folds that one fold joins.
  std::uint32_t min_length = 2;
  std::uint32_t max_length = 512;
};

}  // namespace rehearse::detail
