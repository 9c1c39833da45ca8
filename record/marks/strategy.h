#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>

#include "base/random.h"

namespace rehearse::detail::recorder {

// Which thread goes on, as one seed has it. A third of the seeds choose at random each time. The others
// follow PCT (Burckhardt et al., 2010): the thread of the highest priority runs, and now and then drops to
// the lowest. That keeps a thread back for long, which a random walk hardly ever does. The length of a run is
// not known beforehand, so the seed also says how often that happens.
class Strategy {
 public:
  explicit Strategy(std::uint64_t seed) : seed_(seed), random_(seed) {}

  // How long the rank stands still before its next turn, so that other ranks get ahead.
  std::chrono::microseconds lull() {
    constexpr std::uint32_t longest_us = 4000;
    return std::chrono::microseconds(lulls_.below(turns_per_lull_) == 0 ? lulls_.below(longest_us) : 0);
  }

  // `threads` is not empty.
  std::uint32_t choose(const std::set<std::uint32_t>& threads) {
    if (is_random_walk_)
      return *std::next(threads.begin(), random_.below(static_cast<std::uint32_t>(threads.size())));
    if (random_.below(turns_per_drop_) == 0) dropped_[first_of(threads)] = --lowest_;
    return first_of(threads);
  }

 private:
  std::uint32_t first_of(const std::set<std::uint32_t>& threads) const {
    return std::ranges::max(threads, {}, [&](std::uint32_t thread) {
      const auto dropped = dropped_.find(thread);
      return dropped != dropped_.end() ? dropped->second
                                       : static_cast<std::int64_t>(mix(seed_, thread) >> 1U);
    });
  }

  std::uint64_t seed_;
  Random random_;
  Random lulls_{random_.next()};
  bool is_random_walk_ = random_.below(3) == 0;
  std::uint32_t turns_per_drop_ = 4U << random_.below(7);
  std::uint32_t turns_per_lull_ = 16U << random_.below(6);
  std::map<std::uint32_t, std::int64_t> dropped_;  // Their priorities are below 0.
  std::int64_t lowest_ = 0;
};

}  // namespace rehearse::detail::recorder
