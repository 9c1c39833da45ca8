#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"
#include "runtime/event.h"

namespace rehearse::detail {

// While a real run goes on, its trace has no journals, and is followed by one region for each rank. The rank
// writes there through shared memory, so that whatever kills it leaves its record behind. A region is a head
// and then one 32-bit word for each event, all little-endian, and zero where nothing has been written.
struct CrashLogHead {
  std::uint32_t has_joined;
  std::uint32_t dismissed_after_ms;  // When it was told to end, from the start of the run. Else 0.
  std::uint32_t is_lost;             // The leader has given it up.
  std::uint32_t has_told_user;       // Only rank 0's counts.
};

constexpr std::uint32_t crash_log_word(Event event) { return 2 * index(event.task) + index(event.phase) + 1; }
constexpr Event crash_log_event(std::uint32_t word) {
  return {TaskId{(word - 1) / 2}, id_at<Phase>((word - 1) % 2)};
}

// Where each rank's region begins after a trace of this size, and where the last one ends. No two share a
// page.
inline std::vector<std::uint64_t> crash_log_offsets(const Plan& plan, std::uint64_t trace_bytes) {
  constexpr std::uint64_t page = 65'536;
  const auto rounded = [](std::uint64_t bytes) { return (bytes + page - 1) / page * page; };
  std::vector<std::uint64_t> offsets{rounded(trace_bytes)};
  for (const RankPlan& rank : plan.ranks) {
    std::uint64_t events = 0;
    for (const Task& task : rank.tasks) events += 2 * std::uint64_t{task.acts} * plan.steps;
    offsets.push_back(offsets.back() + rounded(sizeof(CrashLogHead) + events * sizeof(std::uint32_t)));
  }
  return offsets;
}

}  // namespace rehearse::detail
