#pragma once

#include <optional>
#include <span>

#include "sim/schedulers/depth_first.h"

namespace rehearse::detail {

// Begins with the given moments, which must be the beginning of a run, and then goes on to its end.
class GuidedScheduler : public DepthFirstScheduler {
 public:
  explicit GuidedScheduler(std::span<const Moment> beginning) : beginning_(beginning) {}

  std::optional<Moment> next() override {
    return followed_ < beginning_.size() ? beginning_[followed_++] : DepthFirstScheduler::next();
  }

 private:
  std::span<const Moment> beginning_;
  std::size_t followed_ = 0;
};

}  // namespace rehearse::detail
