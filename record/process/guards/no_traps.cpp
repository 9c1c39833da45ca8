#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/process/guards/traps.h"

// A program cannot step itself on this machine, so buffers are only compared afterwards.
namespace rehearse::detail::recorder {

void note_thread_starting() {}
void admit_thread() {}

namespace guards {

bool can_trap() { return false; }
int open_protection() { return PROT_READ | PROT_WRITE; }
bool has_vital_page(PageRange /*pages*/) { return false; }
void resume_program(bool /*may_pages_be_protected*/) {}
void leave_program() {}
void run_sheltered(void (*work)(void*), void* argument) { work(argument); }

int change_action(int signal, const struct sigaction* action, struct sigaction* old) {
  return __sigaction(signal, action, old);
}

int change_signal_stack(const stack_t* stack, stack_t* old) {
  return static_cast<int>(syscall(SYS_sigaltstack, stack, old));
}

}  // namespace guards
}  // namespace rehearse::detail::recorder
