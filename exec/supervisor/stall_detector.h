#pragma once

#include <algorithm>
#include <optional>

#include "exec/executor.h"

namespace rehearse::detail {

// Decides from the ranks' pulses when a real run is over. It has no clock of its own.
class Vigil {
 public:
  // A rank that has sent no pulse for this much longer than the time-out is lost.
  static constexpr Seconds patience{15};

  Vigil(std::uint32_t rank_count, Seconds timeout) : timeout_(timeout), ranks_(rank_count) {}

  void hear(Rank rank, const Pulse& pulse) {
    if (pulse.events != ranks_[rank].pulse.events) moved_at_ = now_;
    ranks_[rank] = {pulse, now_};
  }

  void pass(Seconds time) {
    now_ += time;
    // A transfer ends by itself, unless a kernel keeps one of its ranks from driving it.
    if (any(&Pulse::is_transferring) && !any(&Pulse::is_computing)) moved_at_ = now_;
    if (any(&Pulse::is_delayed)) moved_at_ = now_;
  }

  // Every rank has ended, or nothing has moved on any of them for the whole time-out.
  bool is_over() const {
    return now_ - moved_at_ >= timeout_ ||
           std::ranges::all_of(ranks_, [](const Heard& heard) { return heard.pulse.has_ended; });
  }

  std::optional<Rank> lost_rank() const {
    for (const Rank rank : ranks_.ids()) {
      if (now_ - ranks_[rank].at > timeout_ + patience) return rank;
    }
    return std::nullopt;
  }

 private:
  struct Heard {
    Pulse pulse;
    Seconds at{0};
  };

  bool any(bool Pulse::*flag) const {
    return std::ranges::any_of(ranks_, [&](const Heard& heard) { return heard.pulse.*flag; });
  }

  Seconds timeout_;
  Seconds now_{0};
  Seconds moved_at_{0};
  Table<Rank, Heard> ranks_;
};

}  // namespace rehearse::detail
