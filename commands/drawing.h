#pragma once

#include "checker/check.h"
#include "commands/options.h"
#include "formats/trace/trace.h"
#include "record/flight_recorder/folder.h"
#include "record/flight_recorder/hints.h"

namespace rehearse::detail {

// Whether the options ask for a timeline of a run as large as this plan's.
bool is_drawn(const Plan& plan, const DrawOptions& options);

// Each gives the result its timeline, if the options ask for one of that size, and otherwise costs nothing.
void draw_example(const Example& example, const DrawOptions& options, Result& result);
void draw_simulation(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed,
                     const DrawOptions& options, Result& result);
void draw_record(const Trace& trace, std::uint64_t seed, const DrawOptions& options, Result& result);
void draw_logs(const dumps::Folder& folder, const dumps::Hints& hints, const Limits& limits,
               const DrawOptions& options, Result& result);

}  // namespace rehearse::detail
