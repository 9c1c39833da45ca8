#pragma once

#include <iosfwd>
#include <optional>

#include "base/limits.h"
#include "record/log/records.h"

// For adding to a log that has just been recorded.
namespace rehearse::detail::call_log {

// The number of its ranks, if each has finished and left no gap.
std::optional<std::uint32_t> ranks_if_whole(std::istream& log, const Limits& limits);

// Copies a log, and puts the comparison before the end of the rank whose stack it names.
void add_comparison(std::istream& log, const ReferenceResult& comparison, const Limits& limits,
                    std::ostream& out);

// Copies a log, and makes each `UnknownValues` harmless.
void trust_unknown_values(std::istream& log, const Limits& limits, std::ostream& out);

}  // namespace rehearse::detail::call_log
