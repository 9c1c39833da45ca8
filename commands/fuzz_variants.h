#pragma once

#include "commands/fuzz.h"
#include "commands/run.h"

// Fuzzing a job whose plan the user wrote: a task graph, a rank program, a schedule or a call log. A finding
// in one of its variants is the user's, where a finding in a compiled graph would be ours.
namespace rehearse::detail {

bool has_own_plan(const std::string& path, const FuzzOptions& options);

// Case 0 is the file as it is written.
FuzzSummary fuzz_variants(const FuzzOptions& options, std::uint32_t threads,
                          const std::function<void(std::uint64_t runs)>& progress);
FuzzSummary fuzz_variants_on_team(Team& team, const FuzzOptions& options, ExecutionOptions execution);

}  // namespace rehearse::detail
