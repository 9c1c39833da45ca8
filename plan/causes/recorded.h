#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/causes/mention.h"

// What only the recording of a real program can show.
namespace rehearse::detail::causes {

struct Crash {
  Rank rank;
  bool has_raised;     // Else it was killed by a signal, or exited.
  std::string detail;  // The error, the signal or the status.
  Place place;
  bool is_last_seen_there;  // It left no stack, so the place is that of its last recorded action.
};

// NCCL has paired two messages by position that the program has told apart by their tags.
struct IgnoredTags {
  Mention receive;
  std::uint32_t wanted;
  Mention send;
  std::uint32_t given;
};

// Calls that pair have as many elements, but in another shape or in another order in memory.
struct UnlikeLayouts {
  struct End {
    Mention call;
    std::vector<std::uint64_t> sizes;
    std::vector<std::uint64_t> strides;
  };

  End first;
  End second;
  bool differ_in_order;
};

// The first two calls that pair although they come from different lines, after which the ranks stay out of
// step.
struct Divergence {
  Mention odd;  // Its rank makes this call more often than the other does.
  Mention other;
};

}  // namespace rehearse::detail::causes
