#pragma once

#include <string>
#include <vector>

#include "checker/models.h"
#include "formats/read_options.h"
#include "plan/job.h"

namespace rehearse::detail {

// Picks the reader by the file's ending.
Scenario open_scenario(const std::string& path, const ReadOptions& options);
bool has_scenario_ending(const std::string& path);
bool has_yaml_ending(const std::string& path);
bool has_schedule_ending(const std::string& path);

// The options override the file. A single run follows the first of these.
std::vector<Assumption> assumptions_of(const Scenario& scenario, const std::vector<Model>& assume,
                                       bool strict = false);

}  // namespace rehearse::detail
