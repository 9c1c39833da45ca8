#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "checker/result.h"
#include "commands/options.h"
#include "commands/sweep.h"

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
Result simulate_file(const std::string& path, const SimulateFileOptions& options);
Result simulate_scenario(const Scenario& scenario, const SimulationOptions& options,
                         const Limits& limits = {});

}  // namespace rehearse::detail
