#pragma once

#include <vector>

#include "plan/causes/cause.h"
#include "plan/plan.h"

namespace rehearse::detail::call_log {

// One for each pair of lines on each rank. It serves to ask what would follow if a plan were a little
// different.
std::vector<causes::Race> races_in(const Plan& plan);

// "solver.cu:7"
std::string source_line_text(const Place& place);

}  // namespace rehearse::detail::call_log
