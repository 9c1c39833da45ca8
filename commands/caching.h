#pragma once

#include <functional>
#include <optional>
#include <string>

#include "checker/result.h"
#include "commands/options.h"
#include "exec/supervisor/team.h"

namespace rehearse::detail {

// Does a job with the plan cache that its options or its scenario name, if any. A plan that had to be
// compiled is saved once the job has a result, and the result says what happened.
Result with_plan_cache(const JobOptions& options, const std::function<Result(const JobOptions&)>& job);

// How many ranks a real run of the file needs. It saves no plan.
std::uint32_t processes_for_file(const std::string& path, const JobOptions& options);
// As `with_plan_cache`, for a real run. Only the leader reads and writes the cache, and the others get its
// plan.
std::optional<Result> run_file_on_team(Team& team, const std::string& path, const JobOptions& options);

}  // namespace rehearse::detail
