#pragma once

#include <string>
#include <string_view>

#include "script/value.h"

namespace rehearse::detail::script {

// Python's `repr` and `str`. Both refuse what Python would print by its address, such as a function.
Text repr_of(Heap& heap, Value value);
Text str_of(Heap& heap, Value value);
// For messages: like `repr`, but it shows anything.
std::string shown(Heap& heap, Value value);

// Python's `format`, with a specification such as `02d`.
Text formatted(Heap& heap, Value value, std::string_view specification);
// `pattern % arguments`
Value percent_format(Heap& heap, std::string_view pattern, Value arguments);

}  // namespace rehearse::detail::script
