// Makes the program's system calls for it, so that none fails for being given a protected page.
#include <linux/futex.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>

#include "record/process/guards/watcher.h"
#include "record/process/guards/x86_64/handlers.h"
#include "record/process/guards/x86_64/thread.h"

namespace rehearse::detail::recorder::guards {
namespace {

constexpr int dispatched = 2;  // SYS_USER_DISPATCH, which the C library's headers lack.
constexpr greg_t instruction_bytes = 2;

struct Call {
  long number = 0;
  Arguments arguments{};
  ucontext_t& context;
};

// Runs `work`, which uses at most a page's worth of bytes at each address. It takes a hold only if it must,
// since what other threads do during one is not seen.
void with_access(std::initializer_list<long> addresses, std::size_t bytes, auto work) {
  if (are_pages_protected()) {
    const OurCode ours;
    const Standstill standstill;
    const auto is_open = [&](std::uintptr_t address) {
      return standstill.leaves_open(page_of(address)) && standstill.leaves_open(page_of(address + bytes - 1));
    };
    if (std::ranges::all_of(addresses, is_open)) return work();
  }
  hold_for_call();
  work();
}

// The program's signals interrupt it as they would have.
long make(const Call& call) {
  set_running(false);
  change_mask(SIG_SETMASK, mask_in(call.context.uc_sigmask));
  const long result = system_call(call.number, call.arguments);
  change_mask(SIG_SETMASK, ~SignalMask{0});
  set_running(true);
  return result;
}

long make_with_pages_open(const Call& call) {
  for (;;) {
    hold_for_call();
    const long result = make(call);
    // A handler of the program's may have ended the hold before the call was restarted.
    if (result != -EFAULT || trap_thread().holds_for_call) return result;
  }
}

// For calls that can be repeated. A thread may spend its life in one, which must not keep the pages open.
long make_or_repeat(const Call& call) {
  const long result = make(call);
  return result == -EFAULT ? make_with_pages_open(call) : result;
}

// Whoever waits on a futex must allow for waking early, and looks at its word again.
long wait_on_futex(const Call& call) {
  const long operation = call.arguments[1] & FUTEX_CMD_MASK;
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && operation != FUTEX_WAKE)
    return make_with_pages_open(call);
  if (operation == FUTEX_WAKE || call.arguments[3] != 0) return make_or_repeat(call);
  const long result = make(call);
  if (result != -EFAULT) return result;
  const timespec pause{0, 1'000'000};
  return make({SYS_nanosleep, {as_argument(&pause)}, call.context});
}

// MPI's own threads wait here, with a list on the heap.
long poll_on_copy(const Call& call) {
  std::array<pollfd, 256> copy;
  auto* files = pointer_to<pollfd>(call.arguments[0]);
  const auto count = static_cast<std::size_t>(call.arguments[1]);
  if (!files || count > copy.size()) return make_or_repeat(call);
  with_access({call.arguments[0]}, count * sizeof(pollfd), [&] { std::copy_n(files, count, copy.begin()); });
  release_call_hold();
  const long result =
      make({SYS_poll, {as_argument(copy.data()), call.arguments[1], call.arguments[2]}, call.context});
  with_access({call.arguments[0]}, count * sizeof(pollfd), [&] {
    for (std::size_t index = 0; index < count; ++index) files[index].revents = copy[index].revents;
  });
  return result;
}

// The mask is in the context, from which the kernel takes it as the handler returns.
long change_programs_mask(const Call& call) {
  const auto [how, given, old, size, unused, also_unused] = call.arguments;
  // Everything is blocked already, so this only checks the arguments.
  const long checked_how = how == SIG_UNBLOCK || how == SIG_SETMASK ? SIG_BLOCK : how;
  if (const long error = system_call(call.number, {checked_how, given, 0, size})) return error;
  auto& mask = mask_in(call.context.uc_sigmask);
  const SignalMask before = mask;
  if (given != 0) {
    const SignalMask signals = *pointer_to<SignalMask>(given) & ~trap_signals;
    mask = how == SIG_BLOCK ? before | signals : how == SIG_UNBLOCK ? before & ~signals : signals;
  }
  if (const long error = system_call(call.number, {SIG_BLOCK, 0, old, size})) return error;
  if (old != 0) *pointer_to<SignalMask>(old) = before;
  return 0;
}

// The call has a mask of its own, under which a handler may run with our signals blocked.
long wait_with_mask(const Call& call, std::size_t mask_argument) {
  if (call.arguments[mask_argument] == 0) return make_or_repeat(call);
  hold_for_call();
  trap_thread().selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  const long result = make(call);
  trap_thread().selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  return result;
}

// The kernel reads or writes the bytes on the program's behalf.
long transfer(const Call& call, bool is_write) {
  const auto address = static_cast<std::uintptr_t>(call.arguments[1]);
  const auto judge = [&](long length) {
    const Touch touch{address, static_cast<std::uint64_t>(length), is_write};
    const OurCode ours;
    if (length > 0 && are_pages_protected() && is_forbidden(touch)) report(touch, call.context);
  };
  hold_for_call();
  if (!is_write) judge(call.arguments[2]);
  const long result = make_with_pages_open(call);
  hold_for_call();
  if (is_write) judge(std::min(result, call.arguments[2]));
  return result;
}

long result_of(const Call& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
      return transfer(call, true);
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
      return transfer(call, false);
    case SYS_futex:
      return wait_on_futex(call);
    case SYS_poll:
      return poll_on_copy(call);
    case SYS_rt_sigprocmask: {
      long result = 0;
      with_access({call.arguments[1], call.arguments[2]}, sizeof(SignalMask),
                  [&] { result = change_programs_mask(call); });
      return result;
    }
    case SYS_rt_sigsuspend:
      return wait_with_mask(call, 0);
    case SYS_ppoll:
      return wait_with_mask(call, 3);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return wait_with_mask(call, 4);
    case SYS_pselect6:
      return wait_with_mask(call, 5);
    case SYS_epoll_wait:
    case SYS_select:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_clock_gettime:
    case SYS_pause:
    case SYS_sched_yield:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
      return make_or_repeat(call);
    case SYS_exit:
      note_thread_exit();
      return system_call(call.number, call.arguments);
    default:
      return make_with_pages_open(call);
  }
}

// A new process needs the pages open, and a new thread only its description.
void prepare_child(long number, long argument) {
  std::uint64_t flags = number == SYS_clone ? argument : 0;
  if (number == SYS_clone3 && argument != 0)
    with_access({argument}, sizeof(clone_args), [&] { flags = pointer_to<clone_args>(argument)->flags; });
  if ((flags & CLONE_THREAD) == 0) hold_for_call();
}

// A new thread or process goes on with the registers and the stack of the call, so that cannot be made here.
void make_outside_handler(greg_t& next_instruction) {
  if (const greg_t code = code_for_call_before(next_instruction)) {
    next_instruction = code;
  } else {
    hold_for_call();
    next_instruction -= instruction_bytes;
    trap_thread().selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  }
}

}  // namespace

void on_system_call(int signal, siginfo_t* info, void* context) {
  if (info->si_code != dispatched) return pass_on(signal, info, context);
  auto& interrupted = *static_cast<ucontext_t*>(context);
  greg_t* registers = interrupted.uc_mcontext.gregs;
  const long number = info->si_syscall;
  if (number == SYS_rt_sigreturn) {
    registers[REG_RIP] = code_for_signal_return();
  } else if (number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork) {
    prepare_child(number, registers[REG_RDI]);
    make_outside_handler(registers[REG_RIP]);
  } else {
    release_call_hold();
    registers[REG_RAX] = result_of({number,
                                    {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                                     registers[REG_R10], registers[REG_R8], registers[REG_R9]},
                                    interrupted});
    release_call_hold();
  }
}

}  // namespace rehearse::detail::recorder::guards
