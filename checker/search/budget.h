#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

namespace rehearse::detail {

// How long a search may go on. With neither field set, it gets a few seconds' worth, counted in work and not
// in time, so that the verdict is the same on every machine.
struct SearchBudget {
  std::optional<std::uint64_t> runs;
  std::optional<double> seconds;
};

// What a search has done.
struct Effort {
  std::uint64_t runs = 0;         // Combinations of picks, ends of branches and random runs.
  std::uint64_t random_runs = 0;  // Those of the runs that were drawn by chance.
  std::uint64_t states = 0;       // In which the search had to try more than one way on.
  std::uint64_t work = 0;         // In units of one moment of a simulation.

  Effort& operator+=(const Effort& more) {
    return *this = {runs + more.runs, random_runs + more.random_runs, states + more.states, work + more.work};
  }
  friend Effort operator+(Effort effort, const Effort& more) { return effort += more; }
};

// Called now and then, on the thread that began the search.
using Progress = std::function<void(const Effort&)>;

// What is left of a budget.
struct Allowance {
  using Clock = std::chrono::steady_clock;
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t runs = endless;
  std::uint64_t work = endless;
  std::optional<Clock::time_point> deadline;

  bool is_spent() const { return runs == 0 || work == 0 || (deadline && Clock::now() >= *deadline); }

  Allowance less(const Effort& spent) const {
    return {runs - std::min(runs, spent.runs), work - std::min(work, spent.work), deadline};
  }

  Allowance share(std::uint32_t parts) const {
    const auto now = Clock::now();
    return {runs / parts, work / parts, deadline ? std::optional(now + (*deadline - now) / parts) : deadline};
  }
};

}  // namespace rehearse::detail
