#pragma once

#include <ucontext.h>

#include "record/log/records.h"

// Declares the frames of the calling thread's stack in the part, without the recorder's own.
namespace rehearse::detail::recorder {

call_log::FrameId current_stack();

// For a signal's handler: the stack of the instruction that raised the signal. It takes nothing from the
// heap, and gives none on a thread that is writing to the part.
call_log::FrameId stack_at(const ucontext_t& context);

}  // namespace rehearse::detail::recorder
