#pragma once

#include <cstddef>
#include <optional>
#include <set>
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

// Which of the graph's fetches a task makes, and which box of that whole it must have.
struct FetchedPart {
  std::size_t fetch;
  Box box;
};

// Nothing if the job's graph has no fetch of that name, or none on that rank. Without a claim it is the
// whole.
std::optional<FetchedPart> part_fetched_by(const Job& job, Rank rank, TaskId fetch);

// Whether a claimed layout has an entry for each mesh axis, and splits only axes that the shape has.
bool is_layout_of(const Layout& layout, const Shape& shape, const Shape& mesh);

// Whether each element of the shape lies in one of the boxes.
bool boxes_cover(const std::set<Box>& boxes, const Shape& shape);

const std::string& name_fetched_by(const Plan& plan, Rank rank, TaskId fetch);

}  // namespace rehearse::detail
