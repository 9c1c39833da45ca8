#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "exec/packed_events.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// When a rank began, by a clock that only the ranks of one machine share.
struct Beginning {
  std::uint64_t machine = 0;
  std::int64_t nanoseconds = 0;
};

// What one rank did over a stretch of a real run. Ranks hand these over as they go, and keep nothing.
struct Records {
  PackedEvents events;
  std::uint64_t event_count = 0;
  // For each event, if the rank measures them: nanoseconds since it began.
  std::vector<std::uint64_t> times;
  Beginning beginning;
  std::vector<Fetched> fetches;
  std::vector<LastValue> state;  // It comes with the rank's last event.
  bool are_last = false;
  double seconds = 0;  // From the common start to the rank's last event, if that is among these.
};

// For another process of the same program, which has the same plan.
std::string encode(const Records& records);
Records decode_records(std::string_view bytes, const Plan& plan, Rank rank);

}  // namespace rehearse::detail
