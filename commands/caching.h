#pragma once

#include <functional>

#include "checker/result.h"
#include "formats/read_options.h"

namespace rehearse::detail {

// Does a job with the plan cache that the flags or its scenario name, if any. A plan that had to be compiled
// is saved once the job has a result, and the result says what happened.
Result with_plan_cache(const GraphFile& flags, const ReadOptions& read,
                       const std::function<Result(const ReadOptions&)>& job);

ReadOptions using_cache(ReadOptions read, PlanCache& cache);
void finish_cache(PlanCache& cache, Result& result);

}  // namespace rehearse::detail
