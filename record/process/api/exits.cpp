#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "record/process/caller.h"
#include "record/process/ends.h"
#include "record/process/fail.h"
#include "record/process/native.h"

namespace rehearse::detail::recorder {
namespace {

// Handlers run in reverse order, and this one is there before even the loader's. So it follows all of the
// program's handlers and all destructors, which may still make calls.
[[gnu::constructor]] void log_exit_last() {
  if (!is_recording_natively()) return;
  on_exit(
      [](int status, void* /*unused*/) {
        if (status != 0) std::fflush(stdout);  // The rank may be held.
        log_exit(status);
      },
      nullptr);
}

}  // namespace

extern "C" {

void _exit(int status) {
  // MPI's own threads do this when the launcher has gone, which is no failure of the program's.
  if (caller().thread) log_exit(status);
  end_process(status);
}

void _Exit(int status) noexcept { _exit(status); }

}  // extern "C"

}  // namespace rehearse::detail::recorder
