#pragma once

#include <string>
#include <string_view>

namespace rehearse::detail::mining {

// In hexadecimal. GraphNet tells its samples apart by it.
std::string sha256(std::string_view bytes);

}  // namespace rehearse::detail::mining
