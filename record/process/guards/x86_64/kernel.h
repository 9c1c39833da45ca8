#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdint>

// The kernel's own interface. System calls that are made through it are never dispatched to our handler.
namespace rehearse::detail::recorder::guards {

using Arguments = std::array<long, 6>;

// Returns the negated `errno` on failure.
long system_call(long number, const Arguments& arguments);

inline long as_argument(const void* pointer) { return reinterpret_cast<long>(pointer); }

// While `*selector` says so, the calling thread's other system calls raise SIGSYS instead.
bool start_dispatching(const volatile char* selector);

// Where an interrupted thread can go on, with its registers as they are, to return from a signal's handler.
greg_t code_for_signal_return();
// Likewise, to make a system call and then go to `next`. It is 0 if there are too many such places.
greg_t code_for_call_before(greg_t next);

void call_on_stack(void (*work)(void*), void* argument, void* top);

// The kernel's masks have one word, which is the first of a `sigset_t`.
using SignalMask = std::uint64_t;

constexpr SignalMask bit_of(int signal) { return SignalMask{1} << static_cast<unsigned>(signal - 1); }

// The kernel ends a process that raises one of these while it is blocked, so the program never blocks them.
constexpr SignalMask trap_signals = bit_of(SIGSEGV) | bit_of(SIGTRAP) | bit_of(SIGSYS);

inline auto& mask_in(sigset_t& set) { return set.__val[0]; }
// Returns the mask before.
SignalMask change_mask(int how, SignalMask mask);

using Handler = void (*)(int, siginfo_t*, void*);
// It runs on the thread's signal stack, with all signals blocked.
void set_trap_handler(int signal, Handler handler);

}  // namespace rehearse::detail::recorder::guards
