#pragma once

#include <algorithm>
#include <chrono>

namespace rehearse::detail {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// A year at most, so that no input overflows the clock.
inline Clock::time_point later_by(Clock::time_point time, Seconds duration) {
  return time + std::chrono::ceil<Clock::duration>(std::min<Seconds>(duration, std::chrono::years(1)));
}

}  // namespace rehearse::detail
