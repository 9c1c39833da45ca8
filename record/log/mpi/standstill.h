#pragma once

#include <iosfwd>

#include "base/limits.h"

namespace rehearse::detail::call_log {

// For the log of a program whose ranks have all been waiting for so long: whether they will wait for ever.
// Otherwise a transfer is only slow.
bool is_stuck(std::istream& log, const Limits& limits, double seconds_still);

}  // namespace rehearse::detail::call_log
