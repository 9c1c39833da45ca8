#pragma once

#include <cstdint>
#include <unordered_set>

#include "base/hash.h"

namespace rehearse::detail {

// Of a set of words, in any order. At 128 bits, a collision is less likely than a fault of the machine.
struct StateHash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  // Adds the word to the set, or takes it out again.
  void toggle(std::uint64_t word) { *this = {low ^ mix(1, word), high ^ mix(2, word)}; }
  bool operator==(const StateHash&) const = default;
};

// The states that a search has been in.
class SeenStates {
 public:
  bool is_new(const StateHash& state) {
    // About a gigabyte. Past it, a search is still right, but repeats itself.
    constexpr std::size_t most = 20'000'000;
    return states_.size() < most ? states_.insert(state).second : !states_.contains(state);
  }

 private:
  struct LowBits {
    std::size_t operator()(const StateHash& state) const { return state.low; }
  };
  std::unordered_set<StateHash, LowBits> states_;
};

}  // namespace rehearse::detail
