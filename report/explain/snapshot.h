#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/limits.h"
#include "plan/job.h"
#include "sim/run.h"

namespace rehearse::detail {

// Where one rank stands at some point of a run, in words.
struct RankSnapshot {
  struct Lane {
    std::string name;
    std::vector<std::string> next;  // The first few of its acts that have not started.
    std::uint64_t left = 0;         // All of those.
  };
  // A queue or a bounded edge that is not empty.
  struct Edge {
    std::string name;
    std::uint64_t tokens;
    std::uint32_t depth;
  };
  // One that holds a value which is still needed.
  struct Buffer {
    std::string name;
    std::uint64_t bytes;
    std::string holds;
  };

  Rank rank;
  bool has_ended = false;
  std::vector<std::string> running;  // With what each waits for.
  std::vector<Lane> lanes;
  std::vector<Edge> edges;
  std::vector<Buffer> buffers;
};

// Events count from 1, so 0 stands for the beginning.
struct Snapshot {
  std::size_t event = 0;
  std::size_t events = 0;
  std::string last_event;
  std::vector<RankSnapshot> ranks;
};

// "rank 0's send to 1 (line 7) starts"
std::string event_text(const PreparedPlan& prepared, Moment moment);

// After so many of the run's events. It takes time in proportion to the plan.
Snapshot snapshot_of(const Job& job, const PreparedPlan& prepared, const Joins& joins, const Run& run,
                     std::size_t event, std::span<const Rank> ranks, const Limits& limits);

}  // namespace rehearse::detail
