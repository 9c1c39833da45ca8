#pragma once

#include "base/limits.h"
#include "plan/job.h"

namespace rehearse::detail {

// Gives a plan of actors as many steps as it takes for one run to speak for every number of steps.
//
// Every step has the same dependencies, and none points to a later step. So a cycle lies within one step, and
// whether two acts are ordered depends only on the steps between them. It is thus enough to go on until every
// slot has been used again. The exception is a queue that fills faster than it drains: the run goes on until
// it is full or, if that is too far, the job gets the finding from the rates alone.
//
// Throws `InputError` if a buffer has so many slots that the steps to reuse it are past the limit on tasks.
void extend_to_horizon(Job& job, const Limit& tasks);

// Throws `InputError` if all the plan's steps together are past the limit.
void require_within(const Plan& plan, const Limit& tasks);

}  // namespace rehearse::detail
