#pragma once

#include <string>

#include "api/internals.h"
#include "fuzz/recipe.h"

namespace rehearse {

// A `graph` scenario within the range, which must be valid. Every recipe makes one.
std::string graph_text(const planning::GraphRange& range, const detail::Recipe& recipe);

// Whether that can make a call of this operator. Throws if there is none of the name.
bool can_write_call(const std::string& name, DType dtype);

}  // namespace rehearse
