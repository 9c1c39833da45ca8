#pragma once

#include <csignal>

namespace rehearse::detail::recorder::guards {

void on_fault(int signal, siginfo_t* info, void* context);
void on_step(int signal, siginfo_t* info, void* context);
void on_system_call(int signal, siginfo_t* info, void* context);

// Does with a signal that is not ours what the program has asked for.
void pass_on(int signal, siginfo_t* info, void* context);

}  // namespace rehearse::detail::recorder::guards
