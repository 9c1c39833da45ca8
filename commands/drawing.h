#pragma once

#include "checker/check.h"
#include "commands/options.h"
#include "formats/trace/trace.h"
#include "record/flight_recorder/folder.h"
#include "record/flight_recorder/hints.h"
#include "report/results.h"

namespace rehearse::detail {

// Whether the options ask for a timeline of a run as large as this plan's.
bool is_drawn(const Plan& plan, const DrawOptions& options);

// Each gives a timeline with the result's findings if the options ask for one of that size, and else null.
SharedTimeline draw_example(const Example& example, const DrawOptions& options, const Result& result);
SharedTimeline draw_simulation(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                               std::uint64_t seed, const DrawOptions& options, const Result& result);
SharedTimeline draw_record(const Trace& trace, std::uint64_t seed, const DrawOptions& options,
                           const Result& result);
SharedTimeline draw_logs(const dumps::Folder& folder, const dumps::Hints& hints, const Limits& limits,
                         const DrawOptions& options, const Result& result);

}  // namespace rehearse::detail
