#pragma once

#include <cstdint>
#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// A buffer whose last value is an output of the run, although nothing fetches it.
struct StatePart {
  BufferId buffer;
  NodeId variable;
  NodeId node;  // What it holds a box of: the variable, or the addend of its update, such as a gradient.
  Box box;
  bool has_known_addend = false;  // The next part is what the graph's own update adds to this one.
};

// The rank's parts of the variables that the job's graph updates. It needs no claims: an addend is found
// wherever the plan applies the update's operator to the variable's buffer and copies the result back.
std::vector<StatePart> state_of(const Job& job, Rank rank);

// The number of the last value that a buffer takes in a run.
inline std::uint32_t last_value_of(const Plan& plan, const Buffer& buffer) {
  return buffer.rate * plan.steps - 1;
}

}  // namespace rehearse::detail
