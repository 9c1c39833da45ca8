#pragma once

#include <optional>

#include "checker/result.h"
#include "checker/values/numbers.h"
#include "runtime/data/memory.h"
#include "sim/run.h"

namespace rehearse::detail {

// Walks a simulated run with real tensors, judges its fetches and its state, and returns the fetches. If the
// tensors of all ranks are past the limit, it leaves a note instead and marks the values as skipped, unless
// they are known as terms.
std::optional<Fetches> sample_numbers(const Job& job, const PreparedPlan& prepared, const Run& run,
                                      const Inputs& inputs, const Limit& tensor_bytes, Result& result,
                                      NumbersServe purpose = NumbersServe::one_run);

}  // namespace rehearse::detail
