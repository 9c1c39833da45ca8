#pragma once

#include <sys/types.h>

// The threads that are within a `Blocked`, or poll idly. They test MPI again and again, so to the kernel they
// are awake. Only some dozens are kept.
namespace rehearse::detail::recorder {

void note_caller_blocked(bool is_blocked);
bool is_thread_blocked(pid_t thread);

}  // namespace rehearse::detail::recorder
