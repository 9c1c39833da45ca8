#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checker/edges.h"
#include "checker/result.h"
#include "checker/timing.h"

namespace rehearse::detail {

// The result of each command that judges a job: the checker's conclusion, and what that command adds.

struct Snapshot;
struct Timeline;
// Null unless a timeline of that size was asked for.
using SharedTimeline = std::shared_ptr<const Timeline>;

// One setting of a sweep, and how it came out.
struct SweepRow {
  std::vector<std::pair<std::string, std::string>> params;  // Name and value, as typed.
  Verdict verdict = Verdict::inconclusive;
  std::set<Kind> errors;
  std::set<Kind> warnings;
  std::uint64_t tasks = 0;
  std::optional<double> makespan;

  // As in `stages=4 depth=2`.
  std::string text() const;
};

// What a finding was cut down to.
struct Shrinkage {
  std::string path;
  std::uint64_t tasks_before = 0;
  std::uint64_t tasks = 0;
  std::uint32_t ranks_before = 0;
  std::uint32_t ranks = 0;
};

// Of `check`, `test` and `capture`.
struct CheckResult : Result {
  std::optional<std::vector<EdgeNeed>> edges;
  std::vector<SweepRow> sweep;
  std::optional<bool> is_plan_cache_hit;
  std::optional<std::string> trace_path;
  std::optional<Shrinkage> shrunk;
  SharedTimeline timeline;
};

struct SimResult : Result {
  Timing timing;
  std::string digest;
  std::vector<SweepRow> sweep;
  std::optional<bool> is_plan_cache_hit;
  std::optional<std::string> trace_path;
  SharedTimeline timeline;
};

// What became of one rank of a user's own program.
struct RealRank {
  enum class State : std::uint8_t { ended, failed, waits, runs };

  State state = State::ended;
  std::int32_t process = 0;
  bool is_alive = false;
  std::string cause;  // Of a failure.
  std::string file;   // Of the failure or of its last call, if that is known.
  std::uint32_t line = 0;
};

struct RealRun {
  enum class Outcome : std::uint8_t { ends_well, fails, hangs, stopped };

  Outcome outcome = Outcome::ends_well;
  std::vector<RealRank> ranks;
  bool is_held = false;  // Those that were alive still are.
};

// Of a run on real ranks.
struct RunResult : Result {
  std::string digest;
  std::optional<RealRun> real;    // Of a user's own program, which has no digest.
  std::optional<double> seconds;  // If it ended: from the moment when all ranks start to the last event.
  std::optional<bool> is_plan_cache_hit;
  std::optional<std::string> trace_path;
  SharedTimeline timeline;
};

struct ReplayResult : Result {
  std::string digest;
  std::optional<Shrinkage> shrunk;
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<std::string> events;
  SharedTimeline timeline;
};

struct DiagnoseResult : Result {
  SharedTimeline timeline;
};

}  // namespace rehearse::detail
