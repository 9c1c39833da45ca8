#pragma once

#include <vector>

#include "graph/merged_classes.h"
#include "graph/operator.h"

// The attributes of `merge_classes` and its gradient, in the form that a kernel on any device takes.
namespace rehearse::detail::operators {

// Beyond this, a row of the merged logits could be longer than a rank's part of a vocabulary.
constexpr std::int64_t most_class_parts = 256;

struct ClassMerging {
  element::HeldClasses classes;
  std::vector<element::ClassRange> ranges;  // They cover the held classes.
};
// Throws if the attributes do not suit the logits.
ClassMerging class_merging_of(const Operator& op, const Shape& logits);

}  // namespace rehearse::detail::operators
