#pragma once

#include <csignal>
#include <cstdint>

#include "record/process/guards/watches.h"

// What lets a program run on protected pages. The build picks x86_64/, or no_traps.cpp on other machines.
namespace rehearse::detail::recorder::guards {

// Whether pages may be protected. The first call takes over the signals that this needs.
bool can_trap();
// What a page that the program may write allows when it is not protected.
int open_protection();
// The kernel or a fault's handler needs some pages of each thread at any time.
bool has_vital_page(PageRange pages);

// The kernel fails a system call that is given a protected page, so while one may be, the thread's calls go
// through a handler. It does so anyway on a thread that runs beside the one which protects them.
void resume_program(bool may_pages_be_protected);
void leave_program();

// Runs `work(argument)` where it cannot fault or be interrupted: on a stack of ours, with signals blocked.
void run_sheltered(void (*work)(void*), void* argument);
template <class Work>
void sheltered(Work work) {
  // The original is on the program's stack, which may be protected.
  run_sheltered([](void* original) { Work{*static_cast<Work*>(original)}(); }, &work);
}

// The program's `sigaction` and `sigaltstack`.
int change_action(int signal, const struct sigaction* action, struct sigaction* old);
int change_signal_stack(const stack_t* stack, stack_t* old);

}  // namespace rehearse::detail::recorder::guards

// The C library's own `sigaction`.
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* old) noexcept;
