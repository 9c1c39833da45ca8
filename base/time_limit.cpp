#include "base/time_limit.h"

#include <utility>

namespace rehearse::detail {
namespace {

thread_local TimeLimit::Deadline current_deadline;

TimeLimit::Deadline deadline_after(std::optional<double> seconds) {
  using Clock = TimeLimit::Clock;
  if (!seconds) return std::nullopt;
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
}

}  // namespace

TimeLimit::TimeLimit(Deadline deadline) : outer_(std::exchange(current_deadline, deadline)) {}

TimeLimit::TimeLimit(std::optional<double> seconds) : TimeLimit(deadline_after(seconds)) {}

TimeLimit::~TimeLimit() { current_deadline = outer_; }

TimeLimit::Deadline TimeLimit::deadline() { return current_deadline; }

void TimeLimit::require_time_left() {
  if (current_deadline && Clock::now() >= *current_deadline) throw OutOfTime();
}

}  // namespace rehearse::detail
