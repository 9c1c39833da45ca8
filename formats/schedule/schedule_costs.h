#pragma once

#include <span>
#include <string>

#include "plan/job.h"

namespace rehearse::detail {

// Gives a schedule the costs that `--cost` names, each text as in `F=1,B=2.5`. Call it after the cluster is
// added. Returns whether they give transfers a time. Throws `InputError`.
bool add_schedule_costs(Scenario& scenario, std::span<const std::string> texts);

}  // namespace rehearse::detail
