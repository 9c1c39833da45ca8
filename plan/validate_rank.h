#pragma once

#include "plan/plan.h"

namespace rehearse::detail {

// The part of `validate` that concerns one rank. The shared tables must have passed already.
void validate_rank(const Plan& plan, Rank rank);

}  // namespace rehearse::detail
