#pragma once

#include <span>

#include "report/timeline/timeline.h"
#include "sim/timing/timed_run.h"

namespace rehearse::detail {

// The findings must be of this job, with these picks.
Timeline timeline_of(const Job& job, const PreparedPlan& prepared, const Joins& joins, const TimedRun& timed,
                     std::span<const Finding> findings);

}  // namespace rehearse::detail
