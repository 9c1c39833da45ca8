#include "script/budget.h"

#include <algorithm>

#include "base/time_limit.h"

namespace rehearse::detail::script {
namespace {

constexpr std::uintptr_t stack_bytes = 4U << 20U;  // Half of what a thread usually has.
// A few milliseconds at most. A script that is shorter than this always runs to its end.
constexpr std::uint64_t steps_between_looks = 1U << 16U;

}  // namespace

[[gnu::noinline]] void throw_fault(fmt::string_view pattern, fmt::format_args arguments) {
  throw Fault{fmt::vformat(pattern, arguments)};
}

[[gnu::noinline]] std::string outside_subset(std::string_view subject, std::string_view hint) {
  return fmt::format("{} is not part of the script language{}{}", subject, hint.empty() ? "" : "; ", hint);
}

Budget::Level::Level(Budget& budget, std::string_view subject) : budget_(budget) {
  if (budget.depth_ >= budget.nesting_.most) throw Fault{budget.nesting_.refusal(subject)};
  budget.check_stack();
  ++budget.depth_;
}

Budget::Budget(const Limits& limits)
    : steps_(limits.script_steps),
      nesting_(limits.nesting),
      steps_after_it_(steps_.most),
      stack_floor_(stack_position() - stack_bytes) {
  set_next_look(0);
}

[[gnu::noinline]] void Budget::look_at_limits(std::uint64_t steps) {
  require(steps, "the script");
  TimeLimit::require_time_left();
  set_next_look(steps);
}

void Budget::set_next_look(std::uint64_t steps) {
  const std::uint64_t left = steps_to_next_look_ + steps_after_it_;
  steps_to_next_look_ = std::min(left, steps + steps_between_looks);
  steps_after_it_ = left - steps_to_next_look_;
}

void Budget::run_out(std::string_view subject) const { throw Fault{steps_.refusal(subject)}; }

}  // namespace rehearse::detail::script
