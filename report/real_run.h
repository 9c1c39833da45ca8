#pragma once

#include <string>

#include "report/paint.h"
#include "report/results.h"

namespace rehearse::detail {

// What became of a user's program, with a line for each rank that has not simply ended.
std::string as_text(const RealRun& real, const Paint& paint);

}  // namespace rehearse::detail
