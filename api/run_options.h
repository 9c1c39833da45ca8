#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/internals.h"

namespace rehearse {

// Throws for options that neither kind of run could follow.
void require_valid(const RunOptions& options);
detail::RunChoice choice_of(const RunOptions& options);
detail::Feeds feeds_of(const RunOptions& options);
// Throws now if the trace could not be saved at that path. An empty one stands for the cache.
detail::TraceOptions trace_options_of(const std::string& path);

detail::Scenario with_faults(detail::Scenario scenario, const std::vector<std::string>& faults,
                             std::optional<std::uint64_t> memory_limit);
// With the options' faults and cluster. Lowering it throws if no rank fetches one of the names that they ask
// for, or if one is given twice. If it is `for_timing`, transfers that a schedule leaves out hold nothing up.
detail::Scenario scenario_to_run(const Internals::ScenarioState& state, const RunOptions& options,
                                 bool for_timing);
// Has a run append the fetches of these names to `kept`, in the order of a `Result`.
detail::FetchOptions keeping_fetches(std::vector<std::string> names, std::vector<Fetch>& kept);

}  // namespace rehearse
