#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>

namespace rehearse::detail {

// Not bad input: whoever set the `TimeLimit` catches it, and ends `inconclusive`.
class OutOfTime : public std::runtime_error {
 public:
  OutOfTime() : std::runtime_error("the budget ran out while a script was running; raise it with --budget") {}
};

// While it lives, a script that is still running at the deadline throws `OutOfTime`. It holds for this
// thread, and for the work that this thread hands to `in_parallel`.
class TimeLimit {
 public:
  using Clock = std::chrono::steady_clock;
  using Deadline = std::optional<Clock::time_point>;

  explicit TimeLimit(Deadline deadline);
  explicit TimeLimit(std::optional<double> seconds);
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit();

  static Deadline deadline();
  static void require_time_left();

 private:
  Deadline outer_;
};

}  // namespace rehearse::detail
