#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "commands/capture_options.h"
#include "record/log/forcing.h"

namespace rehearse::detail {

// How a rank stood as its run was ended.
struct RankProcess {
  std::int32_t id = 0;  // It is 0 for one that made no call.
  bool is_alive = false;
  bool is_waiting = false;
  std::string failure;  // The signal or the status, if it has exited with one.
};

struct RecordedProgram {
  std::shared_ptr<std::stringstream> log = std::make_shared<std::stringstream>();
  std::string output;  // The end of what a silent run has printed.
  bool was_interrupted = false;
  bool is_stuck = false;
  std::vector<RankProcess> processes;
};

using StuckTest = std::function<bool(const std::shared_ptr<std::stringstream>& log, double seconds_still)>;

// How one run of a program differs from what the user asked for.
struct ProgramRun {
  std::vector<call_log::Forcing> forcings;  // One for each rank, or none.
  bool is_silent = false;                   // Otherwise what the program prints goes to standard error.
  // Asked when all ranks have waited for a while, with their log as if they were stuck there. If it says yes,
  // they are ended and that is the log. Otherwise it is asked again after twice the time.
  StuckTest is_stuck;
  bool flips_kernel_values = false;  // The host gets other wrong values in place of kernels' results.
  // If it is set, ranks that hang or fail stay alive for a debugger. It is told of them, and then the run
  // lasts until Ctrl-C.
  std::function<void(const RecordedProgram&)> hold;
  std::optional<std::uint64_t> thread_seed;  // Without it, threads follow the forcings' turns, or run freely.
  bool keeps_parts = false;                  // The log has the data of marked feeds, fetches and variables.
};

// Runs any program once, as `mpirun` would, with the recorder preloaded. `command` is the program and its
// arguments. In every run, rank 0 reads the same bytes of this process's standard input.
RecordedProgram record_program(std::span<const std::string> command, const CaptureOptions& capture,
                               const ProgramRun& run);

}  // namespace rehearse::detail
