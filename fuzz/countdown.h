#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "checker/search/budget.h"

namespace rehearse::detail {

// The numbers of the cases that are still to be tried.
class Countdown {
 public:
  Countdown(const SearchBudget& budget, std::optional<std::uint64_t> only_case)
      : next_(only_case.value_or(0)) {
    constexpr std::uint64_t usual_runs = 1000;
    left_.runs = only_case ? 1 : budget.runs.value_or(budget.seconds ? Allowance::endless : usual_runs);
    if (budget.seconds)
      left_.deadline = Allowance::Clock::now() + std::chrono::duration_cast<Allowance::Clock::duration>(
                                                     std::chrono::duration<double>(*budget.seconds));
  }

  std::optional<Allowance::Clock::time_point> deadline() const { return left_.deadline; }

  std::vector<std::uint64_t> take(std::uint64_t most) {
    std::vector<std::uint64_t> numbers;
    for (; numbers.size() < most && !left_.is_spent(); --left_.runs) numbers.push_back(next_++);
    return numbers;
  }

 private:
  std::uint64_t next_;
  Allowance left_;
};

}  // namespace rehearse::detail
