#pragma once

#include <string>

#include "checker/check.h"
#include "commands/options.h"

namespace rehearse::detail {

CheckOptions check_options_of(const Scenario& scenario, const JobOptions& options);

Result check_file(const std::string& path, const JobOptions& options);
Result check_scenario(const Scenario& scenario, const JobOptions& options);

}  // namespace rehearse::detail
