#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/read_options.h"
#include "runtime/memory.h"

namespace rehearse::detail {

enum class Device : std::uint8_t { cpu, cuda };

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

// What a user can say besides the file. Each job reads those that concern it.
struct JobOptions {
  ReadOptions read;
  RunOptions run;
  std::vector<Model> assume;
  bool strict = false;
  bool edges = false;
  std::optional<std::uint64_t> budget_runs;
  std::uint64_t seed = 0;
  std::optional<std::string> trace_path;
};

}  // namespace rehearse::detail
