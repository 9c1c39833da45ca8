#pragma once

#include <algorithm>
#include <span>
#include <utility>

namespace rehearse::detail {

using Period = std::pair<double, double>;  // Its start and its end.

// Periods that overlap, as kernels on several streams do, count only once. It sorts them.
inline double time_covered(std::span<Period> periods) {
  if (!std::ranges::is_sorted(periods)) std::ranges::sort(periods);
  double covered = 0;
  double until = 0;
  for (const auto& [start, finish] : periods) {
    covered += std::max(0.0, finish - std::max(start, until));
    until = std::max(until, finish);
  }
  return covered;
}

}  // namespace rehearse::detail
