#pragma once

#include <string_view>
#include <vector>

namespace rehearse::detail {

// Those that `register_operator` has added.
std::vector<std::string_view> user_operator_names();

}  // namespace rehearse::detail
