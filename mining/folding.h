#pragma once

#include <cstdint>
#include <vector>

#include "mining/options.h"
#include "mining/sequence.h"

namespace rehearse::detail::mining {

// A run that recurs, and was replaced by one symbol.
struct Fold {
  std::uint64_t hash;
  Run example;
  std::vector<std::uint64_t> parts;  // The hashes of the earlier folds that it joins.
};

// Greedy grammar compression. Each round folds the runs that save most first, and the next round works on
// what that leaves. Two folds may turn out to have one hash.
std::vector<Fold> fold_repeatedly(const Sequence& sequence, const MiningOptions& options);

}  // namespace rehearse::detail::mining
