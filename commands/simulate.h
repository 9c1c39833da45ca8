#pragma once

#include <string>

#include "checker/result.h"
#include "commands/options.h"

namespace rehearse::detail {

// One timed run. The seed makes the picks and orders what happens at the same instant.
Result simulate_file(const std::string& path, const JobOptions& options);
Result simulate_scenario(const Scenario& scenario, const JobOptions& options);

}  // namespace rehearse::detail
