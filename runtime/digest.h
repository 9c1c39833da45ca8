#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "runtime/event.h"

namespace rehearse::detail {

// `digest_of`, for journals that arrive in pieces and are not kept.
class Digest {
 public:
  explicit Digest(std::size_t rank_count) : hashes_(rank_count) {}

  void add(Rank rank, std::span<const Event> events);
  // For a rank that has the journal of another.
  void copy(Rank from, Rank to) { hashes_[to] = hashes_[from]; }
  std::string text() const;

 private:
  Table<Rank, std::uint64_t> hashes_;
};

}  // namespace rehearse::detail
