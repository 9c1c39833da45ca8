#pragma once

#include <functional>

#include "runtime/data/memory.h"
#include "sim/run.h"

namespace rehearse::detail {

// Whether all ranks' memory fits in this one process, as `compute_fetches` needs.
bool tensors_fit(const Plan& plan, const Limit& tensor_bytes);

// Walks a run's events with real kernels, and returns what real ranks would fetch. An act reads at its start;
// a kernel writes then too, and a call at its finish. Only a race lets a real run differ from that. If the
// run has finished, `at_end` is shown each rank's memory.
Fetches compute_fetches(const PreparedPlan& prepared, const Run& run, const Inputs& inputs,
                        const Limit& tensor_bytes,
                        const std::function<void(Rank, const Memory&)>& at_end = {});

}  // namespace rehearse::detail
