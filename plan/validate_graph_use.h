#pragma once

#include "plan/plan.h"

namespace rehearse::detail {

// Throws unless a well-formed plan's dtypes, inputs and claims suit the logical graph that it computes.
void validate_graph_use(const Plan& plan, const Graph& graph);

}  // namespace rehearse::detail
