#pragma once

#include "graph/element.h"
#include "graph/operator.h"
#include "graph/view.h"

// What operators' attributes say, in the form that a kernel on any device takes.
namespace rehearse::detail::operators {

// Lead from each element of the result to the operand's.
View permuted_view(const Operator& op, const Shape& operand);
View sliced_view(const Operator& op, const Shape& operand);

// Of `sum`, `mean` and `spread`: leads from each element of the full shape to the sum that it belongs to.
View summed_view(const Operator& op, const Shape& full);

double epsilon_of(const Operator& layer_norm);
element::AdamSettings adam_settings(const Operator& op);

}  // namespace rehearse::detail::operators
