#include "record/process/guards/budget.h"

#include <algorithm>
#include <ctime>

namespace rehearse::detail::recorder::guards {
namespace {

constexpr std::int64_t first_allowance_ns = 500'000'000;
constexpr std::int64_t share_of_run = 10;
constexpr std::int64_t least_grant_ns = 5'000'000;
constexpr std::uint64_t early_turns = 8;
constexpr std::uint64_t refusals_per_clock_reading = 64;

std::int64_t cpu_time_ns() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

std::optional<Grant> Budget::grant(std::uint64_t turns, std::int64_t least_ns) {
  const std::int64_t allowance_ns = first_allowance_ns + run_ns_ / share_of_run;
  // Half is kept for the stacks that have had few turns, and a stack's first turn may even overdraw.
  const std::int64_t left_ns = (turns < early_turns ? allowance_ns : allowance_ns / 2) - spent_ns_;
  const bool may_overdraw = turns == 0 && least_ns < least_grant_ns && spent_ns_ < 2 * allowance_ns;
  if (left_ns < least_ns && !may_overdraw) {
    if (refusals_++ % refusals_per_clock_reading == 0) run_ns_ = cpu_time_ns();
    return std::nullopt;
  }
  // A buffer beside a busy variable leaves something for the others.
  return Grant{.credit_ns = std::max(least_grant_ns, left_ns / 4 * 3),
               .ceiling_ns = spent_ns_ + std::max(least_grant_ns, left_ns)};
}

}  // namespace rehearse::detail::recorder::guards
