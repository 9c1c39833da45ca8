// A small planner, which docs/planners.md explains. It turns a logical graph into a plan for each rank.
#pragma once

#include <rehearse/rehearse.h>

#include <functional>

namespace example {

// Says which part of a tensor a rank holds, when the planner moves data between layouts.
using FindPart = std::function<rehearse::planning::Box(const rehearse::Shape&, const rehearse::Layout&,
                                                       const rehearse::planning::Placement&, int rank)>;

// A `FindPart` with a bug. It is right whenever a split is even.
rehearse::planning::Box part_if_even(const rehearse::Shape& shape, const rehearse::Layout& layout,
                                     const rehearse::planning::Placement& placement, int rank);

// The graph must have several clients, as it does by default.
rehearse::TaskGraph plan(const rehearse::planning::LogicalGraph& graph,
                         const FindPart& find_part = rehearse::planning::box_held);

}  // namespace example
