#pragma once

#include <span>

#include "plan/cohorts.h"

namespace rehearse::detail::symmetry {

// Whether each rank's own edges rule out its races, early ticks, stale reads and any excess of memory. With
// `takes_turns` its calls must not compete under `one_call_at_a_time` either. Of the ranks of a cohort that
// also touch their memory alike, one is judged for all.
bool is_each_rank_sound_alone(const Job& job, std::span<const Cohort> outlines, bool takes_turns);

}  // namespace rehearse::detail::symmetry
