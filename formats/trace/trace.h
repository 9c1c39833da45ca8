#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/inputs.h"
#include "plan/job.h"
#include "runtime/event.h"

namespace rehearse::detail {

// Where a run's numbers came from.
struct TraceInputs {
  std::uint64_t seed = 0;
  GivenTensors given;
};

// How to run a user's own program again so that the trace's run really happens.
struct Reenactment {
  std::vector<std::string> command;
  std::string folder;
  std::vector<std::string> scripts;  // One for each rank, in the call log's encoding.
  // The virtual machines, as `capture` was given them.
  std::uint64_t nodes = 1;
  std::optional<std::uint64_t> gpus;
  std::uint64_t gpu_bytes = 0;
};

// When each event of the journals happened, in nanoseconds since the first rank began.
using EventTimes = Table<Rank, std::vector<std::uint64_t>>;

// One run, with all that is needed to repeat and judge it.
struct Trace {
  std::shared_ptr<const Job> job;
  Model model = Model::unbuffered;
  Severity gravity = Severity::error;  // Of a finding under that model.
  Journals journals;
  std::optional<TraceInputs> inputs;  // Only if the run computed on tensors.
  bool buffers_at_will = false;       // The run was on a transport that cannot be held to a model.
  bool is_crash_log = false;          // The journals follow the trace in its file. Decoding reads them in.
  std::optional<EventTimes> times;    // Only if real ranks measured them.
  std::optional<Reenactment> reenactment;
};

std::string encode_trace(const Trace& trace);
// Throws `InputError`, naming `path`, if the bytes are no trace, damaged, or from a later version.
Trace decode_trace(const std::string& path, std::string_view bytes);

}  // namespace rehearse::detail
