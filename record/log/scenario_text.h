#pragma once

#include <iosfwd>
#include <string>

#include "base/limits.h"

namespace rehearse::detail::call_log {

// The log as a scenario that gets the same verdict, or else `inconclusive`. Throws `InputError` for a bad
// log.
std::string as_scenario(std::istream& log, const std::string& path, const Limits& limits);

}  // namespace rehearse::detail::call_log
