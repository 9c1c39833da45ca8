#pragma once

#include <vector>

#include "plan/finding.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

// The faults that each row shows by itself, as `invalid_schedule` findings. Whatever takes two ranks to see,
// such as a wrong pairing or a hang, is left to the checkers.
std::vector<Finding> validate(const Schedule& schedule);

}  // namespace rehearse::detail
