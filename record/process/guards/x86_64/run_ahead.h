#pragma once

#include "record/process/guards/x86_64/decoding.h"

namespace rehearse::detail::recorder::guards {

// A fault costs as much as some hundred copied instructions, and seldom comes alone. So the handler runs the
// instruction that has faulted, and those after it for as long as they keep using protected pages. It stops
// before one that touches a watched byte, which then faults by itself.
//
// It adds the pages that it opens to the thread's. It returns what it has cost, or nothing if it could not
// run even the first instruction.
std::optional<std::int64_t> run_ahead(const Standstill& standstill, ucontext_t& context);

}  // namespace rehearse::detail::recorder::guards
