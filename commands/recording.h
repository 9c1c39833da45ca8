#pragma once

#include <memory>
#include <span>
#include <sstream>
#include <string>

#include "commands/capture_options.h"
#include "exec/supervisor/child_process.h"

namespace rehearse::detail {

// How one run of a script differs from what the user asked for.
struct ScriptRun {
  Variables variables;     // For the launcher and the ranks, beside the usual ones.
  bool is_silent = false;  // Otherwise what the script prints goes to standard error.
};

struct RecordedScript {
  std::shared_ptr<std::stringstream> log = std::make_shared<std::stringstream>();
  std::string output;  // The end of what a silent script has printed.
};

// Runs a script once on the virtual GPU and gloo. `command` is the script and its arguments.
RecordedScript record_script(std::span<const std::string> command, const CaptureOptions& capture,
                             const ScriptRun& run = {});

}  // namespace rehearse::detail
