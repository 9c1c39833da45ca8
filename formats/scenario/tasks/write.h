#pragma once

#include <span>
#include <string>

#include "plan/job.h"

namespace rehearse::detail {

// A `tasks` scenario that reads back to the same job, apart from its source locations and its picks. Writing
// that one gives the same text again.
std::string as_tasks_scenario(const Job& job, std::span<const Model> assume);

}  // namespace rehearse::detail
