#pragma once

#include <string>

#include "report/results.h"

namespace rehearse::detail {

// Chrome's JSON trace format, with a process for each rank.
std::string as_perfetto(const Result& result, const Timeline& timeline);

}  // namespace rehearse::detail
