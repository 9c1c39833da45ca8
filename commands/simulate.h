#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/options.h"
#include "commands/sweep.h"
#include "report/results.h"

namespace rehearse::detail {

struct SimulationOptions {
  RunChoice choice;
  std::uint32_t threads = core_count();
  Feeds feeds;
  FetchOptions fetches;
  TraceOptions trace;
  DrawOptions draw;
};

struct SimulateFileOptions {
  ReadOptions read;
  GraphFile graph_file;
  std::vector<Sweep> sweeps;
  double time_unit_seconds = 0;
  SimulationOptions simulation;
};

// One timed run.
SimResult simulate_file(const std::string& path, const SimulateFileOptions& options);
SimResult simulate_scenario(const Scenario& scenario, const SimulationOptions& options,
                            const Limits& limits = {});

}  // namespace rehearse::detail
