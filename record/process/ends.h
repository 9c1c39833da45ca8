#pragma once

#include <ucontext.h>

// Logs how a natively recorded rank ends.
namespace rehearse::detail::recorder {

// For a handler that has found the signal to be fatal. It only logs the rank's end, at the faulting stack.
void note_fatal_signal(int signal, const ucontext_t& context);

}  // namespace rehearse::detail::recorder
