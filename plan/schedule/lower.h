#pragma once

#include "base/limits.h"
#include "plan/job.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

// One training step of a small MLP, run as PyTorch's pipeline runtime runs the schedule. A faulty schedule
// gets findings, and still a plan that can be run to see the fault.
Job lower_schedule(const Schedule& schedule, Backend backend, const Limits& limits);

}  // namespace rehearse::detail
