#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/random.h"
#include "sim/schedulers/scheduler.h"

namespace rehearse::detail {

// Takes any of the newest offers with equal chance. A narrow `window` keeps to a few ranks at a time.
class RandomScheduler : public Scheduler {
 public:
  explicit RandomScheduler(std::uint64_t seed, std::size_t window = SIZE_MAX)
      : random_(seed), window_(window) {}

  void offer(std::span<const Moment> moments) override {
    offers_.insert(offers_.end(), moments.begin(), moments.end());
  }

  std::optional<Moment> next() override {
    if (offers_.empty()) return std::nullopt;
    const std::size_t choices = std::min(offers_.size(), window_);
    Moment& picked = offers_[offers_.size() - choices + random_.below(static_cast<std::uint32_t>(choices))];
    const Moment moment = std::exchange(picked, offers_.back());
    offers_.pop_back();
    return moment;
  }

 private:
  Random random_;
  std::size_t window_;
  std::vector<Moment> offers_;
};

}  // namespace rehearse::detail
