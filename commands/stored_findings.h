#pragma once

#include <span>
#include <string>

#include "formats/trace/trace.h"

// A file stores a reader's findings as text, so that their causes may change from release to release. These
// put the findings into words, and then write.
namespace rehearse::detail {

std::string trace_bytes(const Trace& trace);
std::string tasks_scenario_text(const Job& job, std::span<const Model> assume);

}  // namespace rehearse::detail
