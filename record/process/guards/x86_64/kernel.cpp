#include "record/process/guards/x86_64/kernel.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>

// The kernel exempts one range of code from dispatch, so all of ours that calls it lies together.
asm(R"(
  .pushsection .text
  .p2align 4
rehearse_exempt_begin:

rehearse_system_call:
  .cfi_startproc
  mov %rdi, %rax
  mov %rsi, %r11
  mov (%r11), %rdi
  mov 8(%r11), %rsi
  mov 16(%r11), %rdx
  mov 24(%r11), %r10
  mov 32(%r11), %r8
  mov 40(%r11), %r9
  syscall
  ret
  .cfi_endproc

  # Tells an unwinder that a register, in DWARF's numbering, is gregs[index] of the ucontext_t at %rsp.
  .macro rehearse_saved register, index
  .cfi_escape 0x10, \register, 3, 0x77, ((40 + 8 * \index) & 0x7f) | 0x80, (40 + 8 * \index) >> 7
  .endm

  .cfi_startproc simple
  .cfi_signal_frame
  .cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06  # The frame's address is the saved %rsp.
  rehearse_saved 0, 13
  rehearse_saved 1, 12
  rehearse_saved 2, 14
  rehearse_saved 3, 11
  rehearse_saved 4, 9
  rehearse_saved 5, 8
  rehearse_saved 6, 10
  rehearse_saved 7, 15
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  rehearse_saved (8+\index), \index
  .endr
  rehearse_saved 16, 16
  nop  # An unwinder looks one byte before a return address.
rehearse_signal_return:
  mov $15, %rax
  syscall
  .cfi_endproc

  .p2align 3
rehearse_detours:
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  syscall
  jmp *rehearse_detour_targets + 8 * \index(%rip)
  .endr
rehearse_exempt_end:

rehearse_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  mov %rdi, %rax
  mov %rsi, %rdi
  call *%rax
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .popsection

  .local rehearse_detour_targets
  .comm rehearse_detour_targets, 64, 8
)");

#pragma GCC visibility push(hidden)
extern "C" {
extern const char rehearse_exempt_begin[], rehearse_exempt_end[], rehearse_signal_return[],
    rehearse_detours[];
extern std::array<std::atomic<greg_t>, 8> rehearse_detour_targets;
long rehearse_system_call(long number, const long* arguments);
void rehearse_call_on_stack(void (*work)(void*), void* argument, void* top);
}
#pragma GCC visibility pop

namespace rehearse::detail::recorder::guards {

long system_call(long number, const Arguments& arguments) {
  return rehearse_system_call(number, arguments.data());
}

bool start_dispatching(const volatile char* selector) {
  const long begin = as_argument(rehearse_exempt_begin);
  return system_call(SYS_prctl,
                     {PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, begin,
                      as_argument(rehearse_exempt_end) - begin, reinterpret_cast<long>(selector)}) == 0;
}

greg_t code_for_signal_return() { return as_argument(rehearse_signal_return); }

greg_t code_for_call_before(greg_t next) {
  constexpr greg_t detour_bytes = 8;
  greg_t code = as_argument(rehearse_detours);
  for (std::atomic<greg_t>& target : rehearse_detour_targets) {
    if (greg_t known = 0; target.compare_exchange_strong(known, next) || known == next) return code;
    code += detour_bytes;
  }
  return 0;
}

void call_on_stack(void (*work)(void*), void* argument, void* top) {
  rehearse_call_on_stack(work, argument, top);
}

SignalMask change_mask(int how, SignalMask mask) {
  SignalMask old = 0;
  system_call(SYS_rt_sigprocmask, {how, as_argument(&mask), as_argument(&old), sizeof mask});
  return old;
}

void set_trap_handler(int signal, Handler handler) {
  constexpr unsigned long has_restorer = 0x04000000;
  const struct {
    Handler handler;
    unsigned long flags;
    const char* restorer;
    SignalMask mask;
  } action{handler, SA_SIGINFO | SA_ONSTACK | SA_RESTART | has_restorer, rehearse_signal_return,
           ~SignalMask{0}};
  system_call(SYS_rt_sigaction, {signal, as_argument(&action), 0, sizeof(SignalMask)});
}

}  // namespace rehearse::detail::recorder::guards
