#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "plan/causes/mention.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// A chain of acts from the start of a timed run to its end, in which each had to wait for the one before.
struct CriticalPath {
  enum class Kind : std::uint8_t { compute, transfer, delay };  // Only a fault delays an act.

  // A stretch of the path that stays on one rank, and of one kind. Acts that take no time are left out.
  struct Leg {
    Kind kind;
    Rank rank;
    double start;
    double end;
    std::uint64_t tasks;
    TaskName first;
    TaskName last;
  };

  static constexpr std::size_t most_legs = 1000;

  // These add up to the makespan.
  double compute = 0;
  double transfer = 0;
  double delay = 0;
  std::uint64_t leg_count = 0;
  std::vector<Leg> legs;  // The longest, in the order of time.
};

std::string_view name_of(CriticalPath::Kind kind);

// Keeps the `most` longest legs, and of two that are as long the earlier. They stay in the order of time.
template <class Leg>
void keep_longest(std::vector<Leg>& legs, std::size_t most) {
  if (legs.size() <= most) return;
  std::ranges::nth_element(legs, legs.begin() + static_cast<std::ptrdiff_t>(most), {},
                           [](const Leg& leg) { return std::pair(leg.start - leg.end, leg.start); });
  legs.resize(most);
  std::ranges::sort(legs, {}, &Leg::start);
}

// For a run that has finished. It walks back once from the last finish.
CriticalPath critical_path_of(const PreparedPlan& prepared, const Joins& joins,
                              const Table<Moment, double>& times);

}  // namespace rehearse::detail
