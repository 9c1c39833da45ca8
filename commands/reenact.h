#pragma once

#include <functional>

#include "commands/options.h"
#include "formats/trace/trace.h"
#include "report/results.h"

namespace rehearse::detail {

struct ReenactOptions {
  double timeout_seconds = 60;
  DrawOptions draw;
  Limit processes = usual_process_limit;
  Limits limits;
  // If it is set, ranks that hang or fail stay alive until Ctrl-C, and this gets the result before that.
  std::function<void(const RunResult&)> while_held;
};

// Runs a user's program again with a trace's choices forced, and says what really became of it. What it
// prints goes to standard error. `path` is the trace's, for messages.
RunResult reenact(const Trace& trace, const std::string& path, const ReenactOptions& options);

}  // namespace rehearse::detail
