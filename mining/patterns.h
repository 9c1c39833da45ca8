#pragma once

#include <cstdint>
#include <vector>

#include "mining/options.h"
#include "mining/sequence.h"

namespace rehearse::detail::mining {

struct Pattern {
  std::uint64_t hash;
  std::uint32_t length;
  // The first step of each occurrence, taken from the left so that none overlap.
  std::vector<std::uint32_t> starts;

  std::uint64_t covered_steps() const { return std::uint64_t{length} * starts.size(); }
};

// The distinct recurring runs, those that cover most first. A run that occurs only as a part of one longer
// run is left out.
std::vector<Pattern> find_patterns(const Sequence& sequence, const MiningOptions& options);

}  // namespace rehearse::detail::mining
