#pragma once

#include <cstdint>
#include <string_view>

namespace rehearse::detail {

// Both give the same result on every machine and in every release: digests and traces depend on them.
std::uint64_t hash_bytes(std::string_view bytes);

// Folds one more word into a running hash, with SplitMix64's finaliser.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  std::uint64_t z = (hash ^ (hash >> 29U)) * 0xD6E8FEB86659FD93U + word + 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

}  // namespace rehearse::detail
