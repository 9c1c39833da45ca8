#pragma once

#include <span>
#include <string>

#include "commands/capture_options.h"
#include "report/results.h"

namespace rehearse::detail {

// Records a `torch.distributed` script on the virtual GPU and gloo, and checks the recording. `command` is
// the script and its arguments. What the script prints goes to standard error. Any other program goes on to
// `capture_program`.
CheckResult capture_script(std::span<const std::string> command, const CaptureOptions& capture);

}  // namespace rehearse::detail
