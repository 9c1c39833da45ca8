#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/causes/mention.h"

namespace rehearse::detail::causes {

// Other ranks feed or fetch a tensor than those that own it.
struct WrongOwners {
  Role role;
  std::string name;
  std::vector<Rank> owners;     // All three ascend.
  std::vector<Rank> intruders;  // An owner is among them if it does so too often.
  std::vector<Rank> omitters;
  Place intrusion;
  Place declaration;
};

// A script's variables reach more bytes of buffers than the limit, whatever the order.
struct HeldBuffers {
  // The buffers that one place in the file has made.
  struct Source {
    Place place;
    std::uint64_t buffers = 0;
    std::uint64_t bytes = 0;
  };

  Rank rank;
  Place statement;
  std::uint64_t bytes;
  std::uint64_t limit;
  Source largest;
};

struct MemoryExcess {
  // The buffers that one place in the file has made.
  struct Pile {
    BufferName example;
    std::uint64_t values = 0;
    std::uint64_t bytes = 0;
  };

  Mention peak;  // It comes as this starts.
  std::uint64_t bytes;
  std::uint64_t limit;
  std::vector<Pile> largest;
};

}  // namespace rehearse::detail::causes
