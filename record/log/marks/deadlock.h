#pragma once

#include <iosfwd>
#include <optional>

#include "base/limits.h"
#include "plan/finding.h"
#include "record/log/marks/marks.h"

namespace rehearse::detail::call_log::marks {

enum class Sleepers : std::uint8_t {
  absent,
  behind_ranks,  // Each has a thread beside it that waits for other ranks, and might then wake it.
  hopeless,      // All threads of some rank sleep.
};

Sleepers sleepers_in(std::istream& log, const Limits& limits);

// Of the threads that slept as the run was stuck.
std::optional<Finding> find_deadlock(const Marks& marks, const Plan& plan);

}  // namespace rehearse::detail::call_log::marks
