#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "commands/run.h"
#include "report/results.h"

namespace rehearse::detail {

struct RunFileOptions {
  ReadOptions read;
  GraphFile graph_file;
  RunChoice choice;
  Feeds feeds;
  ExecutionOptions execution;
};

// How many ranks a real run of the file needs. It saves no plan.
std::uint32_t processes_for_file(const std::string& path, const RunFileOptions& options,
                                 const Limit& processes);
// Only the leader reads and writes the plan cache, and the others get its plan.
std::optional<RunResult> run_file_on_team(Team& team, const std::string& path, const RunFileOptions& options);

}  // namespace rehearse::detail
