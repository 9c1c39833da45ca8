#pragma once

#include <cstdint>
#include <string_view>

#include "formats/trace/trace.h"

namespace rehearse::detail {

// Fills in the journals of a run that never finished, and gives each rank that died a `crash`. `file` begins
// with the trace. Throws `InputError` if its regions are cut short or damaged.
void read_crash_log(std::string_view file, std::uint64_t trace_bytes, Trace& trace);

}  // namespace rehearse::detail
