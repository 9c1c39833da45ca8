#pragma once

#include <algorithm>

#include "exec/executor.h"

namespace rehearse::detail {

// Decides from the ranks' heartbeats when a real run is over. It has no clock of its own.
class StallDetector {
 public:
  StallDetector(std::uint32_t rank_count, Seconds timeout) : timeout_(timeout), ranks_(rank_count) {}

  void hear(Rank rank, const Heartbeat& heartbeat) {
    if (heartbeat.events != ranks_[rank].events) moved_at_ = now_;
    ranks_[rank] = heartbeat;
  }

  void pass(Seconds time) {
    now_ += time;
    // A transfer ends by itself, unless a kernel keeps one of its ranks from driving it.
    if (any(&Heartbeat::is_transferring) && !any(&Heartbeat::is_computing)) moved_at_ = now_;
    if (any(&Heartbeat::is_delayed)) moved_at_ = now_;
  }

  // Every rank has ended, or nothing has moved on any of them for the whole time-out.
  bool is_over() const {
    return now_ - moved_at_ >= timeout_ || std::ranges::all_of(ranks_, &Heartbeat::has_ended);
  }

 private:
  bool any(bool Heartbeat::*flag) const { return std::ranges::any_of(ranks_, flag); }

  Seconds timeout_;
  Seconds now_{0};
  Seconds moved_at_{0};
  Table<Rank, Heartbeat> ranks_;
};

}  // namespace rehearse::detail
