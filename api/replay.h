#pragma once

#include <string>

#include "base/limits.h"
#include "checker/result.h"
#include "formats/trace.h"
#include "runtime/memory.h"

namespace rehearse::detail {

// Repeats a saved run in the simulator, event for event, and judges it afresh.
Result replay_file(const std::string& path, const Limits& limits);
// A real run passes what its ranks have `fetched`. Otherwise the simulator computes that, if the trace has
// inputs.
Result replay_trace(const Trace& trace, const Limits& limits, const Fetches* fetched = nullptr);

}  // namespace rehearse::detail
