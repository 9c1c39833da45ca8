#pragma once

#include <ucontext.h>

#include "record/log/records.h"

// These declare the frames of the calling thread's stack in the part, without the recorder's own. Under a
// Python program, Python's frames stand for the interpreter's.
namespace rehearse::detail::recorder {

call_log::FrameId current_stack();

// For a signal's handler: the stack of the instruction that raised the signal. Only Python's frames take
// anything from the heap. It gives none on a thread that `is_writing`.
call_log::FrameId stack_at(const ucontext_t& context);

// For a process in any state, so it has no frames of Python's.
call_log::FrameId stack_of_end();

}  // namespace rehearse::detail::recorder
