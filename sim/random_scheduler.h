#pragma once

#include <utility>
#include <vector>

#include "base/random.h"
#include "sim/scheduler.h"

namespace rehearse::detail {

// Takes any offer with equal chance.
class RandomScheduler : public Scheduler {
 public:
  explicit RandomScheduler(std::uint64_t seed) : random_(seed) {}

  void offer(std::span<const Moment> moments) override {
    offers_.insert(offers_.end(), moments.begin(), moments.end());
  }

  std::optional<Moment> next() override {
    if (offers_.empty()) return std::nullopt;
    Moment& picked = offers_[random_.below(static_cast<std::uint32_t>(offers_.size()))];
    const Moment moment = std::exchange(picked, offers_.back());
    offers_.pop_back();
    return moment;
  }

 private:
  Random random_;
  std::vector<Moment> offers_;
};

}  // namespace rehearse::detail
