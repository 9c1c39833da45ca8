#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/read_options.h"

namespace rehearse::detail {

// What a user can say besides the file. Each job reads those that concern it.
struct JobOptions {
  ReadOptions read;
  std::vector<Model> assume;
  bool strict = false;
  std::optional<std::uint64_t> budget_runs;
  std::uint64_t seed = 0;
  std::optional<std::string> trace_path;
};

}  // namespace rehearse::detail
