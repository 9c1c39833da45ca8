#include "exec/supervisor/stall_detector.h"

#include <gtest/gtest.h>

namespace rehearse::detail {
namespace {

constexpr Seconds timeout{10};

// Whether a run of two ranks is over after a minute in which `pulse_of_second(second)` is all that changes.
template <class PulseAt>
bool is_over_after_a_minute(const Pulse& first, const PulseAt& pulse_of_second) {
  Vigil vigil(2, timeout);
  for (std::uint64_t second = 0; second < 60 && !vigil.is_over(); ++second) {
    vigil.hear(Rank{0}, first);
    vigil.hear(Rank{1}, pulse_of_second(second));
    vigil.pass(Seconds{1});
    EXPECT_FALSE(vigil.lost_rank());
  }
  return vigil.is_over();
}

TEST(Vigil, WaitsWhileAnyRankMoves) {
  EXPECT_FALSE(is_over_after_a_minute({}, [](std::uint64_t second) { return Pulse{second / 8}; }));
  EXPECT_TRUE(is_over_after_a_minute({}, [](std::uint64_t second) { return Pulse{second / 12}; }));
}

TEST(Vigil, WaitsForATransferUnlessAKernelMayBeHoldingItUp) {
  const auto transferring = [](std::uint64_t) { return Pulse{.is_transferring = true}; };
  EXPECT_FALSE(is_over_after_a_minute({}, transferring));
  EXPECT_TRUE(is_over_after_a_minute({.is_computing = true}, transferring));
}

TEST(Vigil, IsOverAsSoonAsEveryRankHasEnded) {
  Vigil vigil(2, timeout);
  vigil.hear(Rank{1}, {.has_ended = true});
  EXPECT_FALSE(vigil.is_over());
  vigil.hear(Rank{0}, {.has_ended = true});
  EXPECT_TRUE(vigil.is_over());
}

TEST(Vigil, LosesARankThatFallsSilent) {
  Vigil vigil(2, timeout);
  vigil.pass(timeout + Vigil::patience);
  vigil.hear(Rank{0}, {});
  EXPECT_FALSE(vigil.lost_rank());
  vigil.pass(Seconds{1});
  EXPECT_EQ(vigil.lost_rank(), Rank{1});
}

}  // namespace
}  // namespace rehearse::detail
