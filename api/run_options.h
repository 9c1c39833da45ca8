#pragma once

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

// The same scenario, but lowering it throws if no rank fetches one of the names, or if one is given twice.
detail::Scenario requiring_fetches(detail::Scenario scenario, std::vector<std::string> names);
// Has a run append the fetches of these names to `kept`, in the order of a `Result`.
detail::FetchOptions keeping_fetches(std::vector<std::string> names, std::vector<Fetch>& kept);

}  // namespace rehearse
