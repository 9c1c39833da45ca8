// Takes over the three signals that the traps need, and keeps the program's own handlers working.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "record/process/ends.h"
#include "record/process/guards/watcher.h"
#include "record/process/guards/x86_64/handlers.h"
#include "record/process/guards/x86_64/run_ahead.h"
#include "record/process/guards/x86_64/thread.h"
#include "record/process/guards/x86_64/vector_reads.h"
#include "record/process/native.h"

namespace rehearse::detail::recorder::guards {
namespace {

constinit std::atomic<pid_t> trapping_process = 0;
constinit std::array<struct sigaction, NSIG> programs_actions{};  // Only of the trap signals.
constinit bool is_stack_executable = false;

bool is_trap_signal(int signal) {
  return signal > 0 && signal < NSIG && (bit_of(signal) & trap_signals) != 0;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// The kernel could not put a handler's frame on a protected page of the program's stack.
struct sigaction adapted(struct sigaction action) {
  action.sa_flags |= SA_ONSTACK;
  mask_in(action.sa_mask) &= ~trap_signals;
  return action;
}

// GCC puts code on the stack for nested functions, as Fortran has.
bool find_executable_stack() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    if (line.ends_with("[stack]")) return line.find(" rwx") != std::string::npos;
  return false;
}

bool take_signals() {
  // A debugger would stop at each trap.
  if (!is_recording_natively() || forcing().synchronises || forcing().is_late) return false;
  const std::uintptr_t own_page = page_of(reinterpret_cast<std::uintptr_t>(&programs_actions));
  if (madvise(pointer_to(own_page), page_bytes, MADV_POPULATE_WRITE) != 0 || !prepare_thread()) return false;
  is_stack_executable = find_executable_stack();
  prepare_decoding();
  find_string_functions();
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {};
    if (__sigaction(signal, nullptr, &action) != 0) continue;
    if (is_trap_signal(signal)) {
      programs_actions[signal] = action;
    } else if (has_handler(action)) {
      action = adapted(action);
      __sigaction(signal, &action, nullptr);
    }
  }
  set_trap_handler(SIGSEGV, on_fault);
  set_trap_handler(SIGTRAP, on_step);
  set_trap_handler(SIGSYS, on_system_call);
  trapping_process = getpid();
  pthread_atfork(nullptr, nullptr, [] {
    for (const int signal : {SIGSEGV, SIGTRAP, SIGSYS})
      __sigaction(signal, &programs_actions[signal], nullptr);
    trapping_process = 0;
  });
  return true;
}

void die_of(int signal, const ucontext_t& context) {
  const OurCode ours;
  hold_open();
  note_fatal_signal(signal, context);
  const struct sigaction fatal = {};
  __sigaction(signal, &fatal, nullptr);
  // It arrives as this handler returns, so that a core file shows the program's frame.
  system_call(SYS_tgkill, {getpid(), gettid(), signal});
}

}  // namespace

bool can_trap() {
  static const bool has_taken_signals = take_signals();
  return has_taken_signals && trapping_process != 0;
}

int open_protection() { return PROT_READ | PROT_WRITE | (is_stack_executable ? PROT_EXEC : 0); }

int change_action(int signal, const struct sigaction* action, struct sigaction* old) {
  // A child of `vfork` shares our memory, but has actions of its own.
  if (trapping_process == 0 || trapping_process != system_call(SYS_getpid, {}))
    return __sigaction(signal, action, old);
  if (is_trap_signal(signal)) {
    const struct sigaction before = programs_actions[signal];
    if (action) programs_actions[signal] = *action;
    if (old) *old = before;
    return 0;
  }
  if (!action) return __sigaction(signal, nullptr, old);
  const struct sigaction safe = adapted(*action);
  return __sigaction(signal, &safe, old);
}

void pass_on(int signal, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  struct sigaction action = programs_actions[signal];
  const bool was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  // The signal stays unblocked, so a handler that raises it again would never end.
  if (!has_handler(action) || is_signal_stack_nearly_full()) return die_of(signal, interrupted);
  if ((action.sa_flags & SA_RESETHAND) != 0) programs_actions[signal].sa_handler = SIG_DFL;
  change_mask(SIG_SETMASK, (mask_in(interrupted.uc_sigmask) | mask_in(action.sa_mask)) & ~trap_signals);
  if ((action.sa_flags & SA_SIGINFO) != 0)
    action.sa_sigaction(signal, info, context);
  else
    action.sa_handler(signal);
}

}  // namespace rehearse::detail::recorder::guards
