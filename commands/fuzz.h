#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "commands/options.h"
#include "exec/supervisor/team.h"
#include "report/fuzz_summary.h"

namespace rehearse::detail {

struct FuzzOptions {
  std::optional<std::string> path;  // Of a graph whose variants are tried in place of generated cases.
  ReadOptions read;
  SearchBudget budget;
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> only_case;
  std::optional<std::uint32_t> ranks;
  std::optional<std::string> shrink_path;
};

// Tests the properties on the cases. It stops at the first failure, and shrinks that. Unless the budget is a
// time, the threads change nothing.
FuzzSummary fuzz(const FuzzOptions& options, std::uint32_t threads = core_count(),
                 const std::function<void(std::uint64_t runs)>& progress = {});

// Runs right cases on the team's ranks, one after another. Only the leader's summary counts.
FuzzSummary fuzz_on_team(Team& team, const FuzzOptions& options, Device device, double timeout_seconds);

}  // namespace rehearse::detail
