#pragma once

#include <cstdint>
#include <vector>

#include "base/id.h"

namespace rehearse::detail {

// The ranks of a group, in the order that the group was given. That order is the one of the parts in a
// gather, a scatter or an all-to-all.
class Members {
 public:
  Members() = default;
  explicit Members(std::vector<Rank> ranks);

  const std::vector<Rank>& ranks() const { return ranks_; }
  const std::vector<Rank>& ascending() const { return ascend() ? ranks_ : sorted_; }
  bool ascend() const { return sorted_.empty(); }
  std::size_t size() const { return ranks_.size(); }
  Rank operator[](std::size_t position) const { return ranks_[position]; }
  auto begin() const { return ranks_.begin(); }
  auto end() const { return ranks_.end(); }

  bool contains(Rank rank) const;
  // The rank must be a member.
  std::size_t position_of(Rank rank) const;

  bool operator==(const Members&) const = default;

 private:
  std::vector<Rank> ranks_;
  // For searching. Both are empty if the ranks ascend anyway.
  std::vector<Rank> sorted_;
  std::vector<std::uint32_t> positions_of_sorted_;
};

}  // namespace rehearse::detail
