#pragma once

#include <string_view>

namespace rehearse::detail {

// An f32 variable whose name is that of one of 16 bits and then this is its master copy, and starts from its
// values.
constexpr std::string_view master_suffix = "#master";

}  // namespace rehearse::detail
