#pragma once

#include "checker/result.h"
#include "runtime/memory.h"

namespace rehearse::detail {

// Compares a run's fetched tensors with the job's graph, run eagerly, or else with its reference program, run
// through the same kernels as the plan. A fetch that has no counterpart is left to the checker of ownership.
//
// What differs becomes notes on the result if it already has an error to explain that, and else a finding.
void judge_numbers(const Job& job, const Inputs& inputs, const Fetches& fetches, const Limit& tensor_bytes,
                   Result& result);

}  // namespace rehearse::detail
