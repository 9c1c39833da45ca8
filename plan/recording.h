#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/stack.h"
#include "plan/plan.h"
#include "plan/value_checks.h"

namespace rehearse::detail {

// The most that a device's allocator has held, in bytes.
struct DevicePeaks {
  std::uint64_t allocated = 0;
  std::uint64_t reserved = 0;  // With what it had cached.
};

// What a call log tells of one rank besides its tasks. Each list is in the order of its tasks.
struct RankRecording {
  // These bytes hold another tensor from the task `since` on.
  struct Tenancy {
    TaskId since;
    SiteId site;
    BufferId allocation;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
  };
  // A call that was given to another stream than the default one.
  struct SideCall {
    TaskId call;
    LaneId stream;
  };
  struct MemoryLevel {
    TaskId before;
    std::uint64_t bytes = 0;
  };

  std::vector<Tenancy> tenancies;
  std::vector<SideCall> side_calls;
  std::vector<LaneId> library_streams;  // Where PyTorch puts asynchronous calls, and which no program sees.
  std::vector<MemoryLevel> memory;
  DevicePeaks peaks;

  // The tensor that has this byte when the task is queued, or null if none is known.
  const Tenancy* tenancy_at(TaskId task, BufferId allocation, std::uint64_t byte) const;
  // None for the default stream.
  LaneId stream_of_call(TaskId call) const;
};

// It words findings and gives figures, but no finding depends on it.
struct Recording {
  std::shared_ptr<const StackTable> stack_table;
  Table<SiteId, StackId> stacks;
  Table<Rank, RankRecording> ranks;
  std::vector<std::string> notes;
  // Traces leave these out.
  ValueChecks values;
  bool are_accesses_sampled = false;  // Some of the program's own reads and writes were not watched.
  // Why races and values are not proved, although hangs and mismatches may be.
  std::vector<std::string> race_omissions;
};

// MPI's tags are below 2**31. In a recording, a channel's tag has these bits above that.
namespace mpi_tags {
constexpr std::int64_t own_bits = (std::int64_t{1} << 31U) - 1;
constexpr std::int64_t probe = std::int64_t{1} << 32U;  // A signal that a message has been sent.
// Of a wildcard receive that nothing has matched. Its peer is only a stand-in.
constexpr std::int64_t any_source = std::int64_t{1} << 33U;
constexpr std::int64_t any_tag = std::int64_t{1} << 34U;
}  // namespace mpi_tags

// Whether the task is a signal between a process and the rank that stands for a further GPU of its own. Those
// only pass a call on, and its end back.
bool is_relay(const Plan& plan, Rank rank, const Task& task);

// Sites that are equal in this are one place to a user: one line, and below it one line of a library.
struct SiteLine {
  SourceId source;
  Location location;
  std::uint32_t library_file = 0;
  std::uint32_t library_line = 0;

  auto operator<=>(const SiteLine&) const = default;
};

SiteLine line_of(const Plan& plan, SiteId site);
// The site's stack without the plumbing at its end, or none.
StackId outline_of(const Plan& plan, SiteId site);

// Whether all that it refers to exists, as a file may not promise.
bool fits(const Recording& recording, const Plan& plan);

}  // namespace rehearse::detail
