#pragma once

#include "base/limits.h"
#include "record/log/marks/reference.h"

namespace rehearse::detail::call_log::marks {

// Adds to the job what its marks show, except for races on memory, which are in its plan. The reference may
// be null.
void judge_marks(Marks& marks, const Reference* reference, const Limits& limits, Job& job);

}  // namespace rehearse::detail::call_log::marks
