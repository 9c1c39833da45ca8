#pragma once

#include "graph/attributes.h"
#include "graph/positions.h"
#include "graph/view.h"

// The attributes of `arange` and `dropout`, in the form that a kernel on any device takes.
namespace rehearse::detail::operators {

template <class T>
element::Progression<T> progression_of(const Operator& op) {
  const std::int64_t first = integer_attribute(op, "first", 0);
  if constexpr (element::is_integer<T>) {
    return {integer_attribute(op, "step", 1), first};
  } else {
    return {static_cast<T>(real_attribute(op, "step", 1)), first};
  }
}

// Leads from each element of a part to its position in the whole tensor. Throws if it is no part of that.
View dropout_positions(const Operator& op, const Shape& part);

}  // namespace rehearse::detail::operators
