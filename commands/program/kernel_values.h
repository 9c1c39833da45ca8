#pragma once

#include <optional>
#include <string>

#include "checker/result.h"

// Kernels do not run, so a host that reads their results gets wrong values, and a fault after that may be
// only their effect. It is taken for the program's own if it comes again with other wrong values.
namespace rehearse::detail {

// Whether a fault may be hidden by that doubt.
bool may_hide_faults(const Job& job, const Result& result);

// Whether two runs have as many calls on each rank, and errors that a report could not tell apart.
bool fail_alike(const Job& job, const Result& result, const Job& other_job, const Result& other_result);

// For a result whose calls were not trusted. `trusting` is that of the same log if they are.
std::optional<std::string> note_on_doubted_calls(const Result& trusting);

}  // namespace rehearse::detail
