#pragma once

#include "graph/operator.h"
#include "graph/tensor_type.h"
#include "graph/window.h"

// The attributes of the window operators, in the form that a kernel on any device takes.
namespace rehearse::detail {

// Of `unfold` and `unfold_gradient`. Throws if the attributes do not suit the images.
element::Windows windows_of(const Operator& op, const Shape& images);

// Of `amax`.
element::Largest largest_of(const Operator& op, const Shape& operand);

}  // namespace rehearse::detail
