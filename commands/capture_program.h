#pragma once

#include <span>
#include <string>

#include "commands/capture_options.h"
#include "report/results.h"

namespace rehearse::detail {

// Records any program on MPI and the virtual GPU, and checks the recording. It runs the program again for
// each other way in which its choices can come out. What the first run prints goes to standard error.
CheckResult capture_program(std::span<const std::string> command, const CaptureOptions& capture);

}  // namespace rehearse::detail
