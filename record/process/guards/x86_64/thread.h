#pragma once

#include <sys/prctl.h>

#include <cerrno>
#include <utility>

#include "record/process/guards/traps.h"
#include "record/process/guards/x86_64/kernel.h"

namespace rehearse::detail::recorder::guards {

struct ThreadRoom;

// What the handlers know of their thread. Its page is never protected.
struct TrapThread {
  volatile char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  bool is_always_dispatched = false;
  bool is_in_our_code = false;
  bool is_running = false;
  bool holds_for_call =
      false;  // It has a hold, which its next system call or `Entered` releases at the latest.
  ThreadRoom* room = nullptr;  // Null until the thread is admitted.
  stack_t programs_signal_stack{nullptr, SS_DISABLE, 0};

  // From a fault until the program goes on by itself.
  std::array<std::uintptr_t, 16> open_pages{};
  std::size_t open_count = 0;
  SignalMask mask_before_step = 0;
};

inline TrapThread& trap_thread() {
  // Other models of thread-local data go through a table on the heap.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local TrapThread own;
  return own;
}

// While one lives, the thread's system calls go straight to the kernel, and leave no trace in `errno`.
class OurCode {
 public:
  OurCode() { trap_thread().selector = SYSCALL_DISPATCH_FILTER_ALLOW; }
  OurCode(const OurCode&) = delete;
  OurCode& operator=(const OurCode&) = delete;
  ~OurCode() {
    errno = error_;
    trap_thread().is_in_our_code = was_in_our_code_;
    trap_thread().selector = selector_;
  }

 private:
  int error_ = errno;
  char selector_ = trap_thread().selector;
  bool was_in_our_code_ = std::exchange(trap_thread().is_in_our_code, true);
};

// Gives the calling thread its stacks, and lets its system calls be dispatched.
bool prepare_thread();
// Its stacks may go to another thread once it has gone.
void note_thread_exit();
bool is_signal_stack_nearly_full();
// Whether a handler on this thread uses any of these bytes itself.
bool is_used_by_handler(std::uintptr_t address, std::uint64_t length);

// A thread is not running while it is in a dispatched system call. One that comes back waits for any
// `Standstill` to end, so during that no more threads can be running than at its start.
void set_running(bool is_running);
bool are_other_threads_running();

// These two need the program's signals blocked, and do nothing the second time.
void hold_for_call();
void release_call_hold();

}  // namespace rehearse::detail::recorder::guards
