#pragma once

#include <string>

#include "checker/result.h"

namespace rehearse::detail {

// Chrome's JSON trace format, with a process for each rank. The result must have a timeline.
std::string as_perfetto(const Result& result);

}  // namespace rehearse::detail
