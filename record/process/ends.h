#pragma once

#include <ucontext.h>

#include <string_view>

#include "record/log/records.h"

// Logs how a natively recorded rank ends. In any other process these do nothing. A signal's handler may call
// all but the first.
namespace rehearse::detail::recorder {

// Takes the fatal signals that the program does not handle.
void prepare_for_ends();

// If the launcher has asked for failed ranks to be held, these never return from a failure.
void log_failure(call_log::FrameId stack, call_log::End::How how, std::string_view detail);
void log_exit(int status);
void note_fatal_signal(int signal, const ucontext_t& context);

}  // namespace rehearse::detail::recorder
