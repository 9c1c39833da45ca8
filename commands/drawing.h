#pragma once

#include "checker/check.h"
#include "commands/options.h"
#include "formats/trace/trace.h"
#include "record/flight_recorder/folder.h"
#include "record/flight_recorder/hints.h"

namespace rehearse::detail {

// Whether the options ask for a timeline of a run as large as this plan's.
bool is_drawn(const Plan& plan, const JobOptions& options);

// Each gives the result its timeline, if the options ask for one of that size, and otherwise costs nothing.
void draw_example(const Example& example, const JobOptions& options, Result& result);
void draw_simulation(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                     const JobOptions& options, Result& result);
void draw_record(const Trace& trace, const JobOptions& options, Result& result);
void draw_logs(const dumps::Folder& folder, const dumps::Hints& hints, const JobOptions& options,
               Result& result);

}  // namespace rehearse::detail
