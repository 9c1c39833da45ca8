#pragma once

#include <unistd.h>

#include <cstdio>

namespace rehearse::detail::recorder {

// By this status the launcher knows that the machine failed, and not the program.
constexpr int machine_failure_status = 74;

// No exception can pass through the interfaces of MPI and CUDA. `errno` gives the cause.
[[noreturn]] inline void fail(const char* what) {
  std::fputs("rehearse: ", stderr);
  std::perror(what);
  _exit(machine_failure_status);
}

}  // namespace rehearse::detail::recorder
