#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "checker/search/budget.h"
#include "formats/read_options.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// What only a run on tensors reads: a real one, or that of a graph in the simulator.
struct RunOptions {
  Device device = Device::cpu;
  double timeout_seconds = 10;
  double time_unit_seconds = 0;
  std::vector<std::pair<std::string, std::string>> feeds;  // An input's name and its file. The last one wins.
  GivenTensors tensors;                                    // Inputs that are in memory already.
  std::optional<std::string> out_folder;
  std::function<void(const Plan&, const Fetches&)> on_fetches;
  Limit processes{128, "processes on this machine", "--max-processes"};
};

// The values through which one of a scenario's params goes, as typed.
struct Sweep {
  std::string name;
  std::vector<std::string> values;
};

// What a user can say besides the file. Each job reads those that concern it.
struct JobOptions {
  ReadOptions read;
  RunOptions run;
  GraphFile graph_file;
  std::vector<Model> assume;
  bool strict = false;
  bool edges = false;
  SearchBudget budget;
  std::uint32_t threads = core_count();
  Progress progress;
  std::vector<Sweep> sweeps;
  std::uint64_t seed = 0;
  std::optional<std::string> trace_path;
  bool saves_trace = true;
  std::optional<std::string> shrink_path;
  std::uint64_t most_drawn_acts = 0;  // The result has a timeline if its run has no more.
};

}  // namespace rehearse::detail
