#pragma once

#include <string>

#include "api/options.h"
#include "checker/result.h"

namespace rehearse::detail {

Result check_file(const std::string& path, const JobOptions& options);
Result check_scenario(const Scenario& scenario, const JobOptions& options);

}  // namespace rehearse::detail
