#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/options.h"
#include "checker/result.h"
#include "exec/team.h"
#include "formats/trace.h"

namespace rehearse::detail {

// How many processes to start on this machine for a file. Throws for whatever would stop them all.
std::uint32_t processes_for(const std::string& path, const JobOptions& options);

// Executes the file on real ranks, and judges the run as `replay` would. Every rank of the team must call it,
// and only the leader gets a result.
std::optional<Result> run_file(Team& team, const std::string& path, const JobOptions& options);

// The two halves of that. The first gives a trace that lacks only its journals, and the second needs as many
// processes as it has ranks.
Trace prepare_run(const Scenario& scenario, const JobOptions& options);
std::optional<Result> run_prepared(Team& team, Trace trace, const JobOptions& options);

}  // namespace rehearse::detail
