#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/cache/plan_cache.h"
#include "formats/read_options.h"

namespace rehearse::detail {

// The cache must outlive what is read with these options.
ReadOptions using_cache(ReadOptions read, PlanCache& cache);

// For when the job has a result: saves a plan that had to be compiled, and notes what happened. Returns
// whether the plan was loaded, or nothing if neither the flags nor the scenario name a cache.
std::optional<bool> finish_cache(PlanCache& cache, std::vector<std::string>& notes);

}  // namespace rehearse::detail
