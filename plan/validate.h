#pragma once

#include "plan/job.h"

namespace rehearse::detail {

// The runtime and the checkers take a plan's ids, sizes and rates on trust. These earn that trust for one
// that was not built here, and throw `InputError` at the first thing that is wrong.
void validate(const Plan& plan);
void validate(const Job& job);

// The one rule that a reader cannot see call by call. Throws `InputError` at the view that breaks it.
void require_values_can_be_followed(const Plan& plan);

}  // namespace rehearse::detail
