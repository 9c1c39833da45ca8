#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "commands/options.h"
#include "exec/supervisor/team.h"
#include "formats/trace/trace.h"
#include "report/results.h"

namespace rehearse::detail {

struct ExecutionOptions {
  Device device = Device::cpu;
  double timeout_seconds = 10;
  double time_unit_seconds = 0;
  FetchOptions fetches;
  TraceOptions trace;
  DrawOptions draw;
};

// A real run is prepared as a trace, alike on every rank. It has no events, unless their order is to be
// forced.
Trace prepare_run(const Scenario& scenario, const RunChoice& choice, const Feeds& feeds,
                  const Limits& limits);
Trace prepare_forced_run(const std::string& trace_path, const Limits& limits);

// How many processes to start on this machine. Errors name `path`, as do those of the next.
std::uint32_t processes_for(const Trace& trace, const std::string& path, const Limit& processes);

// Executes the job on real ranks, and judges the run as `replay` would. Every rank of the team must call it,
// and only the leader gets a result.
std::optional<RunResult> run_on_team(Team& team, Trace trace, const std::string& path,
                                     const ExecutionOptions& options, const Limits& limits);

}  // namespace rehearse::detail
