#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/ids.h"

namespace rehearse::detail {

enum class Phase : std::uint8_t { start, finish };

// What the simulator and the executor both emit. A task's acts come one after another, so the k-th start
// of a task is that of its k-th act.
struct Event {
  TaskId task;
  Phase phase;

  bool operator==(const Event&) const = default;
};

// Each rank's own events, in the order in which it saw them.
using Journals = Table<Rank, std::vector<Event>>;

// A hash of the journals, as 16 hexadecimal digits. It leaves out times and how the ranks interleaved.
std::string digest_of(const Journals& journals);

}  // namespace rehearse::detail
