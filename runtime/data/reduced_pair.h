#pragma once

#include <algorithm>

#include "graph/element.h"
#include "plan/plan.h"

namespace rehearse::detail {

// What a reduction makes of two elements. An average only adds, and is divided afterwards.
template <class T>
T reduced_pair(Reduction reduction, T first, T second) {
  if (reduction == Reduction::min) return std::min(first, second);
  if (reduction == Reduction::max) return std::max(first, second);
  return reduction == Reduction::product ? element::Mul{}(first, second) : element::Add{}(first, second);
}

}  // namespace rehearse::detail
