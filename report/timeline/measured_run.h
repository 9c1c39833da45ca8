#pragma once

#include <cstdint>
#include <vector>

#include "sim/timing/timed_run.h"

namespace rehearse::detail {

// The journals' run, in seconds, given each event's time in nanoseconds. The clocks of two machines may
// disagree, so an event that would come before one of its causes is put at the time of that cause.
TimedRun time_as_measured(const PreparedPlan& prepared, const Joins& joins, const Journals& journals,
                          const Table<Rank, std::vector<std::uint64_t>>& nanoseconds);

}  // namespace rehearse::detail
