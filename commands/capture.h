#pragma once

#include <span>
#include <string>

#include "checker/result.h"
#include "commands/capture_options.h"

namespace rehearse::detail {

// Records a `torch.distributed` script on CPU processes, and checks the recording. `command` is the script
// and its arguments. What the script prints goes to standard error.
Result capture_script(std::span<const std::string> command, const CaptureOptions& capture);

}  // namespace rehearse::detail
