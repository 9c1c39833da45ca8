#include "exec/supervisor/stall_detector.h"

#include <gtest/gtest.h>

namespace rehearse::detail {
namespace {

constexpr Seconds timeout{10};

// Whether a run of two ranks is over after a minute in which `heartbeat_of_second(second)` is all that
// changes.
template <class HeartbeatAt>
bool is_over_after_a_minute(const Heartbeat& first, const HeartbeatAt& heartbeat_of_second) {
  StallDetector detector(2, timeout);
  for (std::uint64_t second = 0; second < 60 && !detector.is_over(); ++second) {
    detector.hear(Rank{0}, first);
    detector.hear(Rank{1}, heartbeat_of_second(second));
    detector.pass(Seconds{1});
  }
  return detector.is_over();
}

TEST(StallDetector, WaitsWhileAnyRankMoves) {
  EXPECT_FALSE(is_over_after_a_minute({}, [](std::uint64_t second) { return Heartbeat{second / 8}; }));
  EXPECT_TRUE(is_over_after_a_minute({}, [](std::uint64_t second) { return Heartbeat{second / 12}; }));
}

TEST(StallDetector, WaitsForATransferUnlessAKernelMayBeHoldingItUp) {
  const auto transferring = [](std::uint64_t) { return Heartbeat{.is_transferring = true}; };
  EXPECT_FALSE(is_over_after_a_minute({}, transferring));
  EXPECT_TRUE(is_over_after_a_minute({.is_computing = true}, transferring));
}

TEST(StallDetector, IsOverAsSoonAsEveryRankHasEnded) {
  StallDetector detector(2, timeout);
  detector.hear(Rank{1}, {.has_ended = true});
  EXPECT_FALSE(detector.is_over());
  detector.hear(Rank{0}, {.has_ended = true});
  EXPECT_TRUE(detector.is_over());
}

}  // namespace
}  // namespace rehearse::detail
