#include "script/budget.h"

namespace rehearse::detail::script {
namespace {

constexpr std::uintptr_t stack_bytes = 4U << 20U;  // Half of what a thread usually has.

}  // namespace

void throw_fault(fmt::string_view pattern, fmt::format_args arguments) {
  throw Fault{fmt::vformat(pattern, arguments)};
}

std::string outside_subset(std::string_view subject, std::string_view hint) {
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
      steps_left_(steps_.most),
      stack_floor_(stack_position() - stack_bytes) {}

void Budget::run_out(std::string_view subject) const { throw Fault{steps_.refusal(subject)}; }

}  // namespace rehearse::detail::script
