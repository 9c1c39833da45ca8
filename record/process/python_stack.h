#pragma once

#include <cstdint>

#include "record/log/records.h"

namespace rehearse::detail::recorder {

// Declares the frames of Python code that the calling thread is in, if any. It takes the interpreter's lock
// for that, so the thread must hold none of the recorder's. The lines' texts are left to `join_parts`.
call_log::FrameId python_stack();

// Of any of the interpreter's code, or 0 if the process has none.
std::uintptr_t address_in_python();

}  // namespace rehearse::detail::recorder
