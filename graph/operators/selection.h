#pragma once

#include "graph/operator.h"
#include "graph/selection.h"

// The attributes of the operators that choose elements, in the form that a kernel on any device takes.
namespace rehearse::detail::operators {

// Of `gather` and `gather_gradient`.
struct Gathering {
  std::size_t axis;
  View rows;  // Leads from each index to the start of its row in the indexed tensor.
  element::HeldPositions held;
};
Gathering gathering_of(const Operator& op, const Shape& indexed);

// Of `topk_indices`, `argmax` and `argmin`. Throws if the rows are too short.
element::BestOfRows best_of_rows(const Operator& op, const Shape& operand);

}  // namespace rehearse::detail::operators
