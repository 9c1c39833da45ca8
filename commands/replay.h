#pragma once

#include <string>

#include "base/limits.h"
#include "checker/values/numbers.h"
#include "formats/trace/trace.h"
#include "report/results.h"

namespace rehearse::detail {

Trace read_trace(const std::string& path, const Limits& limits);

// Repeats a saved run in the simulator, event for event, and judges it afresh.
// A real run passes the judge of what its ranks fetched. Otherwise the simulator computes that, if the trace
// has inputs.
ReplayResult replay_trace(const Trace& trace, const Limits& limits,
                          const NumberJudge* real_numbers = nullptr);

}  // namespace rehearse::detail
