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

// The buffers that one place in the file has made.
struct Pile {
  BufferName example;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

// A script's variables reach more bytes of buffers than the limit, whatever the order.
struct HeldBuffers {
  Rank rank;
  Place statement;
  std::uint64_t bytes;
  std::uint64_t limit;
  Pile largest;
};

struct MemoryExcess {
  Mention peak;  // It comes as this starts.
  std::uint64_t bytes;
  std::uint64_t limit;
  std::vector<Pile> largest;
};

// A recorded rank has asked for more than its device had left.
struct FullDevice {
  Rank rank;
  Place request;
  std::uint64_t requested;
  std::uint64_t capacity;
  std::uint64_t reserved;
  std::vector<Pile> largest;
};

}  // namespace rehearse::detail::causes
