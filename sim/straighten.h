#pragma once

#include <optional>

#include "sim/run.h"

namespace rehearse::detail {

// A host sees what its device has done only by asking one stream after another, so its journal can have a
// finish before another stream's start that really led to it. This gives the same events in an order that the
// rules allow, as near to the journals as it can, or nothing if there is none. Tasks take their turns as
// recorded.
std::optional<Journals> straightened(const PreparedPlan& prepared, const Joins& joins,
                                     const Journals& journals);

}  // namespace rehearse::detail
