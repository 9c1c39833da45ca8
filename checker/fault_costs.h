#pragma once

#include <cstdint>

#include "checker/result.h"
#include "checker/timing.h"
#include "sim/run.h"

namespace rehearse::detail {

// Says whose fault lengthened a timed run that has finished, by running it again without each fault in turn.
void add_fault_costs(const Job& job, const PreparedPlan& prepared, const Joins& joins, std::uint64_t seed,
                     Timing& timing);

// Tells the user of `check` which faults its proof has no use for.
void note_faults_of_timing(const Plan& plan, Result& result);

}  // namespace rehearse::detail
