// An instruction that faults on a protected page is judged, and then runs alone with that page open.
#include <sys/mman.h>

#include "record/process/guards/x86_64/handlers.h"
#include "record/process/guards/x86_64/instruction.h"
#include "record/process/guards/x86_64/thread.h"

namespace rehearse::detail::recorder::guards {
namespace {

constexpr greg_t trap_flag = 0x100;
constexpr greg_t fetch_fault = 0x10;  // In a page fault's error code.
constexpr SignalMask synchronous_signals = trap_signals | bit_of(SIGFPE) | bit_of(SIGBUS) | bit_of(SIGILL);

std::span<const std::uintptr_t> open_pages() {
  return std::span(trap_thread().open_pages).first(trap_thread().open_count);
}

void close_open_pages() {
  close_pages(open_pages());
  trap_thread().open_count = 0;
}

// A handler of the program's that came between the fault and the step would find the pages open.
void begin_step(std::uintptr_t page, ucontext_t& context) {
  TrapThread& own = trap_thread();
  if (own.open_count == 0)
    own.mask_before_step = std::exchange(mask_in(context.uc_sigmask), ~synchronous_signals);
  // Only a gather or a scatter reaches so many, and it goes on from the element that faulted.
  if (own.open_count == own.open_pages.size()) close_open_pages();
  own.open_pages[own.open_count++] = page;
  context.uc_mcontext.gregs[REG_EFL] |= trap_flag;
}

void end_step(ucontext_t& context) {
  if (trap_thread().open_count == 0) return;
  close_open_pages();
  mask_in(context.uc_sigmask) = trap_thread().mask_before_step;
  context.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

void judge(const Instruction& instruction, const ucontext_t& context) {
  for (const Touch& touch : instruction.touches()) {
    if (!is_forbidden(touch)) continue;
    hold_open();
    report(instruction.surely_used_part(touch), context);
    release_hold();
    // That has protected them again.
    for (const std::uintptr_t page : open_pages()) open_page(page);
  }
}

// Returns whether the fault was ours.
bool handle_fault(const siginfo_t& info, ucontext_t& context) {
  const OurCode ours;
  const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  const bool is_fetch = (context.uc_mcontext.gregs[REG_ERR] & fetch_fault) != 0;
  const bool may_be_ours = info.si_code == SEGV_ACCERR && (!is_fetch || (open_protection() & PROT_EXEC) != 0);
  const Fault fault = may_be_ours ? open_page(page_of(address)) : Fault::foreign;
  if (fault == Fault::foreign) end_step(context);
  if (fault != Fault::ours) return fault == Fault::outdated;
  begin_step(page_of(address), context);
  const Instruction instruction(context, address);
  judge(instruction, context);
  if (instruction.is_long_repeat()) {
    hold_open();
    instruction.run_repeat(context);
    end_step(context);
    release_hold();
  }
  return true;
}

}  // namespace

void on_fault(int signal, siginfo_t* info, void* context) {
  if (!handle_fault(*info, *static_cast<ucontext_t*>(context))) pass_on(signal, info, context);
}

void on_step(int signal, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  if (info->si_code != TRAP_TRACE) return pass_on(signal, info, context);
  const OurCode ours;
  end_step(interrupted);
  // The step may have been a `pushf`, whose flags come back later.
  interrupted.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

}  // namespace rehearse::detail::recorder::guards
