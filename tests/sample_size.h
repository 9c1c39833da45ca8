#pragma once

#include <cstddef>

namespace rehearse::detail {

// How many random cases to try. An unoptimised build, as for the sanitizers, has time for only a few.
constexpr std::size_t sample_size(std::size_t whole) {
#ifndef __OPTIMIZE__
  return whole / 20;
#else
  return whole;
#endif
}

}  // namespace rehearse::detail
