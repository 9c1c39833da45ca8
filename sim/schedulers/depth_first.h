#pragma once

#include <utility>
#include <vector>

#include "sim/schedulers/scheduler.h"

namespace rehearse::detail {

// Takes the newest offer, which keeps to one rank for as long as it can move and is the cheapest order.
//
// It puts `last` off for as long as anything else can happen. So whatever does not have to follow that
// moment comes before it, which turns an unordered pair into a run that shows it.
class DepthFirstScheduler : public Scheduler {
 public:
  explicit DepthFirstScheduler(Moment last = none<Moment>) : last_(last) {}

  void offer(std::span<const Moment> moments) override {
    for (std::size_t i = moments.size(); i-- > 0;) {
      if (moments[i] == last_) {
        put_off_ = last_;
      } else {
        offers_.push_back(moments[i]);
      }
    }
  }

  std::optional<Moment> next() override {
    if (offers_.empty()) return std::exchange(put_off_, std::nullopt);
    const Moment moment = offers_.back();
    offers_.pop_back();
    return moment;
  }

 private:
  Moment last_;
  std::optional<Moment> put_off_;
  std::vector<Moment> offers_;
};

}  // namespace rehearse::detail
