#pragma once

#include <limits>

#include "graph/rows.h"

// The work of `merge_classes` on one row, as plain data and arithmetic that any device's kernels can share.
namespace rehearse::detail::element {

// Logits that may have only some of the classes, and their labels.
struct HeldClasses {
  Folded logits;
  Folded merged;
  std::int64_t first;
  std::int64_t count;  // Of all classes.
  IgnoredLabel ignored;
};

// The held classes from `begin` to `end`, counted from the first that is held, which become one class.
struct ClassRange {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t merged_class;
};

// With a gradient `g` of the merged logits, it writes that of the logits instead. It leaves what belongs to
// other ranges alone.
template <class T>
struct MergeClassesRow {
  HeldClasses classes;
  ClassRange range;
  const T* g;
  const T* logits;
  const std::int64_t* labels;
  T* result;

  constexpr void operator()(std::int64_t row) const {
    if (classes.ignored(labels[row])) return;
    const Spacing at = classes.logits.row(row);
    const Spacing merged = classes.merged.row(row);
    const std::int64_t label = Sub{}(labels[row], classes.first);
    const bool has_label = label >= range.begin && label < range.end;

    T largest = std::numeric_limits<T>::lowest();
    for (std::int64_t i = range.begin; i < range.end; ++i)
      if (i != label && logits[at[i]] > largest) largest = logits[at[i]];
    double total = 0;
    for (std::int64_t i = range.begin; i < range.end; ++i)
      if (i != label) total += std::exp(logits[at[i]] - largest);

    if (g) {
      const double factor = total == 0 ? 0 : g[merged[range.merged_class]] / total;
      for (std::int64_t i = range.begin; i < range.end; ++i)
        result[at[i]] =
            i == label ? g[merged[0]] : static_cast<T>(factor * std::exp(logits[at[i]] - largest));
      return;
    }
    const bool is_class = labels[row] >= 0 && labels[row] < classes.count;
    result[merged[range.merged_class]] = static_cast<T>(is_class ? largest + std::log(total) : NAN);
    if (has_label) result[merged[0]] = logits[at[label]];
  }
};

}  // namespace rehearse::detail::element
