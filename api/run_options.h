#pragma once

#include <string>
#include <vector>

#include "api/internals.h"

namespace rehearse {

// Everything but the fetches. Throws if the trace would replace the scenario's file.
detail::JobOptions job_options_of(const Scenario& scenario, const RunOptions& options);

// The same scenario, but lowering it throws if no rank fetches one of the names, or if one is given twice.
detail::Scenario requiring_fetches(detail::Scenario scenario, std::vector<std::string> names);
// Makes a run with these options append the fetches of these names to `kept`, in the order of a `Result`.
void keep_fetches(detail::JobOptions& options, std::vector<std::string> names, std::vector<Fetch>& kept);

}  // namespace rehearse
