#pragma once

#include <string>

#include "api/options.h"
#include "checker/check.h"

namespace rehearse::detail {

CheckOptions check_options_of(const Scenario& scenario, const JobOptions& options);

Result check_file(const std::string& path, const JobOptions& options);
Result check_scenario(const Scenario& scenario, const JobOptions& options);

}  // namespace rehearse::detail
