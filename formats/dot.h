#pragma once

#include <string>

#include "plan/plan.h"

namespace rehearse::detail {

// For Graphviz: a box for each rank, with its tasks, edges and lane orders, and the calls between ranks.
std::string as_dot(const Plan& plan);

}  // namespace rehearse::detail
