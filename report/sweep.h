#pragma once

#include <span>
#include <string>

#include "report/paint.h"
#include "report/results.h"

namespace rehearse::detail {

// A table with a line for each setting, and then the smallest that fails.
std::string sweep_text(std::span<const SweepRow> rows, bool is_in_seconds, const Paint& paint);

}  // namespace rehearse::detail
