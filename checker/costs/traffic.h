#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"

namespace rehearse::detail {

// What the rank that sends most sends in one step, along one axis of a mesh or else in messages.
struct AxisTraffic {
  Shape mesh;  // Empty for messages, and for collectives that join no mesh axis.
  std::size_t axis = 0;
  std::uint64_t bytes = 0;
};

// Collectives count as they do on a ring. Axes that carry nothing are left out.
std::vector<AxisTraffic> traffic_of(const Plan& plan, const Graph& graph);

}  // namespace rehearse::detail
