#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

namespace rehearse::detail::recorder {

// By this status the launcher knows that the machine failed, and not the program.
constexpr int machine_failure_status = 74;

// It passes by the replacement of `_exit`, which would log the end as the program's.
[[noreturn]] inline void end_process(int status) {
  for (;;) syscall(SYS_exit_group, status);
}

// No exception can pass through the interfaces of MPI and CUDA. `errno` gives the cause.
[[noreturn]] inline void fail(const char* what) {
  std::fputs("rehearse: ", stderr);
  std::perror(what);
  end_process(machine_failure_status);
}

}  // namespace rehearse::detail::recorder
