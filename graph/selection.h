#pragma once

#include "graph/rows.h"

// Choosing elements along one axis, as plain data and arithmetic that any device's kernels can share.
namespace rehearse::detail::element {

// The positions `first` to `first + length` of an indexed axis, which are all that a rank may hold.
struct HeldPositions {
  std::int64_t first;
  std::int64_t length;
  std::int64_t stride;

  // How far into its row the element with this index lies, or -1 if it is not held.
  constexpr std::int64_t offset_of(std::int64_t wanted) const {
    const std::int64_t position = Sub{}(wanted, first);
    return position >= 0 && position < length ? position * stride : -1;
  }
};

// Orders the positions of one row, the best first. Of equal elements the earlier one is better.
template <class T>
struct Ranking {
  const T* x;
  Spacing at;
  bool largest_first;
  bool nan_first;

  constexpr bool operator()(std::int64_t i, std::int64_t j) const {
    const T a = x[at[i]];
    const T b = x[at[j]];
    const bool a_is_nan = a != a;  // NOLINT(misc-redundant-expression)
    const bool b_is_nan = b != b;  // NOLINT(misc-redundant-expression)
    if (a_is_nan != b_is_nan) return a_is_nan == nan_first;
    return a == b || a_is_nan ? i < j : (a > b) == largest_first;
  }
};

// Which `count` elements of each row are wanted.
struct BestOfRows {
  Folded rows;
  std::int64_t count;
  bool largest_first;
  bool nan_first;

  template <class T>
  constexpr Ranking<T> ranking(const T* x, std::int64_t row) const {
    return {x, rows.row(row), largest_first, nan_first};
  }
  constexpr Spacing in_result(std::int64_t row) const {
    return Folded{rows.outer, count, rows.inner}.row(row);
  }
};

}  // namespace rehearse::detail::element
