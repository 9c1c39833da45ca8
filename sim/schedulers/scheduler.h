#pragma once

#include <optional>
#include <span>

#include "runtime/acts.h"

namespace rehearse::detail {

// Every choice of order goes through this. The simulator offers each moment as it becomes possible and asks
// which comes next. It passes over an answer that is no longer possible, and offers that moment again when
// it is.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  virtual void offer(std::span<const Moment> moments) = 0;
  // Nothing, once every offer has been returned.
  virtual std::optional<Moment> next() = 0;
};

}  // namespace rehearse::detail
