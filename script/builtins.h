#pragma once

#include <span>
#include <string_view>

#include "script/call.h"

namespace rehearse::detail::script {

std::span<const Native> builtin_functions();
// Says so if the name is one of Python's own that scripts lack.
void refuse_if_left_out(std::string_view name);

// Each takes its owner as the first argument.
std::span<const Native> methods_of(Value owner);
std::span<const Native> string_methods();

// For `sorted` and `list.sort`, whose second and third parameters are `key` and `reverse`.
Values sorted_items(const Call& call);
// Without the ASCII whitespace at its ends.
std::string_view stripped(std::string_view text);

}  // namespace rehearse::detail::script
