#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/memory.h"
#include "runtime/event.h"

namespace rehearse::detail {

// What one rank did over a stretch of a real run. Ranks hand these over as they go, and keep nothing.
struct Records {
  std::vector<Event> events;
  std::vector<Fetched> fetches;
  std::vector<LastValue> state;  // It comes with the rank's last event.
  bool are_last = false;
  double seconds = 0;  // From the common start to the rank's last event, if that is among these.
};

// For another process of the same program, which has the same plan.
std::string encode(const Records& records);
Records decode_records(std::string_view bytes, const Plan& plan, Rank rank);

}  // namespace rehearse::detail
