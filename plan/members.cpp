#include "plan/members.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace rehearse::detail {

Members::Members(std::vector<Rank> ranks) : ranks_(std::move(ranks)) {
  if (std::ranges::is_sorted(ranks_)) return;
  positions_of_sorted_.resize(ranks_.size());
  std::iota(positions_of_sorted_.begin(), positions_of_sorted_.end(), 0U);
  std::ranges::sort(positions_of_sorted_, {}, [&](std::uint32_t position) { return ranks_[position]; });
  for (const std::uint32_t position : positions_of_sorted_) sorted_.push_back(ranks_[position]);
}

bool Members::contains(Rank rank) const { return std::ranges::binary_search(ascending(), rank); }

std::size_t Members::position_of(Rank rank) const {
  const auto found = std::ranges::lower_bound(ascending(), rank);
  ENSURE(found != ascending().end() && *found == rank);
  const auto among_sorted = static_cast<std::size_t>(found - ascending().begin());
  return ascend() ? among_sorted : positions_of_sorted_[among_sorted];
}

}  // namespace rehearse::detail
