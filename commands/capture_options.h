#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/check.h"

namespace rehearse::detail {

class OuterJob;

struct CaptureOptions {
  std::uint64_t ranks = 2;
  std::uint64_t nodes = 1;
  std::uint64_t gpu_bytes = std::uint64_t{80} << 30U;
  std::optional<std::uint64_t> gpus;  // That each rank of a program sees.
  bool is_shapes_only = false;
  bool is_module = false;   // The command begins with the name of a module, and not with a script's path.
  bool is_program = false;  // It begins with any program, which is started as `mpirun` would start it.
  bool is_eager = false;    // The values are compared with those of a run on one rank.
  std::optional<std::vector<std::string>> eager_arguments;  // For that run, in place of the script's.
  std::string python = "python3";
  std::uint64_t seed = 0;                     // It picks the rank and the step at which a branch is turned.
  std::optional<std::string> reference_path;  // A graph scenario, for a program's marks.
  double timeout_seconds = 60;
  std::optional<std::string> recording_path;
  Limit processes = usual_process_limit;
  std::shared_ptr<OuterJob> outer_job;  // If the user's own `mpirun` has started this process as rank 0.
  ReadOptions read;
  ProofOptions proof;
};

}  // namespace rehearse::detail
