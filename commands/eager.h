#pragma once

#include <span>
#include <string>

#include "commands/recording.h"

namespace rehearse::detail {

// Records a script and, if it ends well, runs it again on one rank. The log then says how their values
// compare.
RecordedScript record_with_reference(std::span<const std::string> command, const CaptureOptions& capture,
                                     ScriptRun run = {});

}  // namespace rehearse::detail
