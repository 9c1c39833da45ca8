#pragma once

#include <cstdint>

namespace rehearse::detail::call_log {

// A `Thread` of this number has no records. It says that a rank with marks has started another thread, which
// may steer the marks although it logs nothing.
constexpr std::uint32_t silent_thread = std::uint32_t{1} << 31U;

}  // namespace rehearse::detail::call_log
