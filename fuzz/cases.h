#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "fuzz/recipe.h"
#include "graph/graph.h"

namespace rehearse::detail {

// A generated job, as the file that a user would write.
struct Case {
  std::string text;
  bool is_right = false;  // By the way it was made, under `unbuffered` and `buffered`. Else it may be either.
  bool is_schedule = false;
};

struct CaseOptions {
  std::optional<std::uint32_t> ranks;
  bool is_careful = false;  // Makes no case that may be wrong.
};

// Operators on a few placements, with uneven and empty parts, stages, micro-batches and an optimizer.
Case graph_case(const Recipe& recipe, const CaseOptions& options);
// Kernels, messages and collectives on streams, with picks and a reference. A careless one leaves out waits
// and moves calls.
Case program_case(const Recipe& recipe, const CaseOptions& options);
// Actors with rates, depths, queues and ticks, or calls that compete for lanes.
Case wiring_case(const Recipe& recipe, const CaseOptions& options);
// Dozens of ranks that do much the same on grids, rings and trees, of which a few may be odd or at fault.
Case symmetric_case(const Recipe& recipe, const CaseOptions& options);
// A PyTorch pipeline schedule, in any order that its dependencies allow.
Case schedule_case(const Recipe& recipe, const CaseOptions& options);

// The same computation with other placements, layouts and sizes.
Graph varied(const Graph& graph, std::uint32_t ranks, const Recipe& recipe);

// Some of the ranks, in a row or as a mesh.
Placement some_placement(std::uint32_t ranks, ChoiceReader& choices);
Layout some_layout(const Shape& mesh, std::size_t axes, bool may_be_addends, ChoiceReader& choices);

}  // namespace rehearse::detail
