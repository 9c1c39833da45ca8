#pragma once

#include <iosfwd>
#include <span>
#include <string>

#include "commands/capture_options.h"
#include "report/results.h"

namespace rehearse::detail {

// Runs the script again for each branch that `log` shows a rank to decide on a value of its own, with that
// value changed. Adds a warning to `result` where the calls then stop matching, and says what was not tried.
void turn_branches(std::span<const std::string> command, const CaptureOptions& capture, std::istream& log,
                   CheckResult& result);

}  // namespace rehearse::detail
