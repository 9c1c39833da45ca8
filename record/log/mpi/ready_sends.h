#pragma once

#include <vector>

#include "plan/finding.h"
#include "record/log/mpi/execution.h"

namespace rehearse::detail::call_log::mpi {

// The sends in ready mode that may start before their receives have, once for each pair of lines. The plan
// must be the one that the execution's tasks are in.
std::vector<Finding> find_unready_sends(const Execution& execution, const Plan& plan);

}  // namespace rehearse::detail::call_log::mpi
