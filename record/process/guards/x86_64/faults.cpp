// An instruction that faults on a protected page is judged, and then runs with that page open: as a copy in
// the handler if it can, and otherwise in its place with a trap after it.
#include <sys/mman.h>

#include "record/process/guards/x86_64/handlers.h"
#include "record/process/guards/x86_64/instruction.h"
#include "record/process/guards/x86_64/run_ahead.h"
#include "record/process/guards/x86_64/thread.h"

namespace rehearse::detail::recorder::guards {
namespace {

constexpr greg_t trap_flag = 0x100;
constexpr greg_t fetch_fault = 0x10;  // In a page fault's error code.
constexpr SignalMask synchronous_signals = trap_signals | bit_of(SIGFPE) | bit_of(SIGBUS) | bit_of(SIGILL);

std::span<const std::uintptr_t> open_pages() {
  return std::span(trap_thread().open_pages).first(trap_thread().open_count);
}

void close_open_pages(std::int64_t cost_ns) {
  close_pages(open_pages(), cost_ns + std::ssize(open_pages()) * 2 * protect_call_ns);
  trap_thread().open_count = 0;
}

// A handler of the program's that came between the fault and the step would find the pages open.
void begin_step(std::uintptr_t page, ucontext_t& context) {
  TrapThread& own = trap_thread();
  if (own.open_count == 0)
    own.mask_before_step = std::exchange(mask_in(context.uc_sigmask), ~synchronous_signals);
  // Only a gather or a scatter reaches so many, and it goes on from the element that faulted.
  if (own.open_count == own.open_pages.size()) close_open_pages(0);
  own.open_pages[own.open_count++] = page;
  context.uc_mcontext.gregs[REG_EFL] |= trap_flag;
}

void end_step(ucontext_t& context, std::int64_t cost_ns) {
  if (trap_thread().open_count == 0) return;
  close_open_pages(fault_ns + cost_ns);
  mask_in(context.uc_sigmask) = trap_thread().mask_before_step;
  context.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

// Returns whether it has also carried the instruction out.
bool judge(std::uintptr_t fault_address, ucontext_t& context) {
  const Instruction instruction(context, fault_address);
  for (const Touch& touch : instruction.touches()) {
    if (!is_forbidden(touch)) continue;
    hold_open();
    report(instruction.surely_used_part(touch), context);
    release_hold();
  }
  if (!instruction.is_long_repeat()) return false;
  hold_open();
  instruction.run_repeat(context);
  release_hold();
  return true;
}

std::optional<std::int64_t> open_and_run_ahead(ucontext_t& context) {
  const Standstill standstill;
  for (const std::uintptr_t page : open_pages()) standstill.open(page);
  return run_ahead(standstill, context);
}

// Returns whether the fault was ours.
bool handle_fault(const siginfo_t& info, ucontext_t& context) {
  const OurCode ours;
  const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  const bool is_fetch = (context.uc_mcontext.gregs[REG_ERR] & fetch_fault) != 0;
  const bool may_be_ours = info.si_code == SEGV_ACCERR && (!is_fetch || (open_protection() & PROT_EXEC) != 0);
  const Fault fault = may_be_ours ? kind_of_fault(page_of(address)) : Fault::foreign;
  if (fault == Fault::foreign) end_step(context, 0);
  if (fault != Fault::ours) return fault == Fault::outdated;
  begin_step(page_of(address), context);
  if (!is_fetch && judge(address, context))
    end_step(context, 0);
  else if (const auto cost_ns = open_and_run_ahead(context))
    end_step(context, *cost_ns);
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
  end_step(interrupted, step_ns);
  // The step may have been a `pushf`, whose flags come back later.
  interrupted.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

}  // namespace rehearse::detail::recorder::guards
