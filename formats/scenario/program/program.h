#pragma once

#include "formats/scenario/setting.h"
#include "plan/cohorts.h"
#include "script/parse.h"

namespace rehearse::detail {

// Runs the script as each rank. The job has no reference yet. Both throw `InputError`.
Job lower_program(const script::Script& program, const Setting& setting, const Picker& picker);
// The same, but once for each cohort.
OrObstacle<FoldedJob> fold_program(const script::Script& program, const Setting& setting,
                                   std::size_t most_cohorts);
std::uint64_t fewest_tasks_in_a_sample(const script::Script& program, const Setting& setting);
// Runs the script once, with kernels alone.
ReferenceProgram lower_reference(const script::Script& reference, const Setting& setting);

}  // namespace rehearse::detail
