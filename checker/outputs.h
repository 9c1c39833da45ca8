#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// A plan's fetch and the reference's output that it must equal. Either is missing if the other has no match.
struct OutputPair {
  std::string_view name;
  Rank rank;
  TaskId fetch = none<TaskId>;
  TaskId expected = none<TaskId>;  // In the reference's plan.
};

// Matches a rank's k-th fetch of a name with the k-th that the reference gives that rank. If it gives just
// one, they all match that. The result is sorted by name, then rank.
std::vector<OutputPair> pair_outputs(const Plan& plan, const ReferenceProgram& reference);

const std::string& name_fetched_by(const Plan& plan, Rank rank, TaskId fetch);

}  // namespace rehearse::detail
