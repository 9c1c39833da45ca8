#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/read_options.h"

namespace rehearse::detail {

enum class Device : std::uint8_t { cpu, cuda };

// What only a real run reads.
struct RunOptions {
  Device device = Device::cpu;
  double timeout_seconds = 10;
  double time_unit_seconds = 0;
  std::vector<std::pair<std::string, std::string>> feeds;  // An input's name and its file. The last one wins.
  std::optional<std::string> out_folder;
  Limit processes{128, "processes on this machine", "--max-processes"};
};

// What a user can say besides the file. Each job reads those that concern it.
struct JobOptions {
  ReadOptions read;
  RunOptions run;
  std::vector<Model> assume;
  bool strict = false;
  std::optional<std::uint64_t> budget_runs;
  std::uint64_t seed = 0;
  std::optional<std::string> trace_path;
};

}  // namespace rehearse::detail
