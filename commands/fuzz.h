#pragma once

#include <optional>
#include <string>

#include "commands/fuzz_options.h"
#include "commands/options.h"
#include "exec/supervisor/team.h"
#include "report/fuzz_summary.h"

namespace rehearse::detail {

// Tests the properties on generated cases or, with a path, on variants of that file's graph. It stops at the
// first failure, and shrinks that. Unless the budget is a time, the threads change nothing.
FuzzSummary fuzz(const std::optional<std::string>& path, const JobOptions& options,
                 const FuzzOptions& fuzzing);

// Runs right cases on the team's ranks, one after another. Only the leader's summary counts.
FuzzSummary fuzz_on_team(Team& team, const std::optional<std::string>& path, const JobOptions& options,
                         const FuzzOptions& fuzzing);

}  // namespace rehearse::detail
