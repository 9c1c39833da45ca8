#pragma once

#include <span>

#include "record/flight_recorder/logs.h"
#include "report/timeline/timeline.h"

namespace rehearse::detail {

// A row for each rank and group, and a column for each call that a rank has logged.
Timeline timeline_of(const dumps::Logs& logs, std::span<const Finding> findings);

}  // namespace rehearse::detail
