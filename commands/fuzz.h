#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "commands/options.h"
#include "commands/sweep.h"
#include "exec/supervisor/team.h"
#include "report/fuzz_summary.h"

namespace rehearse::detail {

enum class Varied : std::uint8_t { params, costs, depths, faults };
constexpr std::array<std::string_view, 4> varied_names{"params", "costs", "depths", "faults"};

struct FuzzOptions {
  std::optional<std::string> path;  // Of a job whose variants are tried in place of generated cases.
  ReadOptions read;
  SearchBudget budget;
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> only_case;
  std::optional<std::uint32_t> ranks;
  std::optional<std::string> family;  // Of the generated cases, if they are to be of only one.
  std::optional<std::string> shrink_path;
  // Only for a job whose plan the user wrote.
  std::set<Varied> varied;    // Empty for all.
  std::vector<Sweep> sweeps;  // The values from which these params are drawn.
  std::vector<Model> assume;

  bool varies(Varied part) const { return varied.empty() || varied.contains(part); }
};

// Tests the properties on the cases. It stops at the first failure, and shrinks that. Unless the budget is a
// time, the threads change nothing.
FuzzSummary fuzz(const FuzzOptions& options, std::uint32_t threads = core_count(),
                 const std::function<void(std::uint64_t runs)>& progress = {});

// How many ranks `fuzz_on_team` should be given.
std::uint32_t ranks_for_real_cases(const FuzzOptions& options);
// Runs cases on the team's ranks, one after another. Only the leader's summary counts.
FuzzSummary fuzz_on_team(Team& team, const FuzzOptions& options, Device device, double timeout_seconds);

// Has every rank run the same cases, until the budget is spent or the leader's summary has a failure.
void for_each_real_case(Team& team, const FuzzOptions& options, const FuzzSummary& summary,
                        const std::function<void(std::uint64_t number)>& run);
// Saves its text at `--shrink` or in the cache, and returns where. Trouble with the cache gives an empty
// path.
std::string save_failing_case(const FuzzSummary::Failure& failure, std::string_view ending,
                              const FuzzOptions& options);

}  // namespace rehearse::detail
