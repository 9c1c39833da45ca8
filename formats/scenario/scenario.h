#pragma once

#include <string>

#include "base/source.h"
#include "formats/read_options.h"
#include "plan/job.h"

namespace rehearse::detail {

// With no bytes, it changes nothing.
void limit_memory(Scenario& scenario, std::optional<std::uint64_t> bytes);

// Reads a scenario file. Both throw `InputError`, and so does `Scenario::lower` for a fault that shows only
// when a script runs.
Scenario read_scenario(const std::string& path, const ReadOptions& options);
Scenario read_scenario(const SharedSource& source, const ReadOptions& options);

}  // namespace rehearse::detail
