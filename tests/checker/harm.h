#pragma once

#include <string>

#include "plan/job.h"

namespace rehearse::detail {

// What an edit of one rank's plan does wrong, or nothing. It uses no checker: it runs the plan, with each of
// that rank's tasks in turn as slow as can be, and watches the ticks, the memory and the fetched tensors.
std::string harm_of_edit(const Job& original, const Job& edited, Rank rank);

}  // namespace rehearse::detail
