#pragma once

#include <optional>

#include "checker/result.h"
#include "checker/values/numbers.h"
#include "runtime/data/memory.h"
#include "sim/run.h"

namespace rehearse::detail {

// Whether the tensors of all ranks are within the limit. If not, it leaves a note and marks the values as
// skipped, unless they are known as terms.
bool has_room_for_numbers(const Job& job, const Limit& tensor_bytes, Result& result);

// Walks a simulated run with real tensors, judges its fetches and its state, and returns the fetches. It
// gives nothing if there is no room for them.
std::optional<Fetches> sample_numbers(const Job& job, const PreparedPlan& prepared, const Run& run,
                                      const Inputs& inputs, const Limit& tensor_bytes, Result& result,
                                      NumbersServe purpose = NumbersServe::one_run);

}  // namespace rehearse::detail
