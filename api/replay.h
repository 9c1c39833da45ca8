#pragma once

#include <string>

#include "base/limits.h"
#include "checker/result.h"
#include "formats/trace.h"

namespace rehearse::detail {

// Repeats a saved run in the simulator, event for event, and judges it afresh.
Result replay_file(const std::string& path, const Limits& limits);
Result replay_trace(const Trace& trace, const Limits& limits);

}  // namespace rehearse::detail
