#include "record/process/ends.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "record/process/part.h"
#include "record/process/rank.h"
#include "record/process/stacks.h"

namespace rehearse::detail::recorder {
namespace {

struct FatalSignal {
  const char* name = "a signal";  // As `strsignal` gives it, which a handler cannot call.
  struct sigaction displaced {};
};

std::array<FatalSignal, NSIG> fatal_signals;
bool holds_failures = false;

// A child of `vfork` shares all memory with the rank.
bool may_log_end() {
  const Status* status = rank_status();
  return status && status->process == getpid() && part().is_open() && !caller().is_writing;
}

bool has_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Any other handler may mend the fault, as those of garbage collectors do.
bool only_reports_crash(const struct sigaction& action) {
  constexpr std::array<std::string_view, 5> reporters{"/libgfortran", "/libifcore", "/libopen-pal", "/libucs",
                                                      "/libinfinipath"};
  Dl_info found;
  if (dladdr(reinterpret_cast<void*>(action.sa_handler), &found) == 0) return false;
  const std::string_view path = found.dli_fname;
  return std::ranges::any_of(reporters, [&](std::string_view name) { return path.find(name) != path.npos; });
}

void on_fatal_signal(int signal, siginfo_t* details, void* context) {
  // This goes first, since looking at a broken stack may fault again.
  const struct sigaction& displaced = fatal_signals.at(signal).displaced;
  sigaction(signal, &displaced, nullptr);
  note_fatal_signal(signal, *static_cast<ucontext_t*>(context));
  if (!has_function(displaced)) {
    std::raise(signal);
  } else if ((displaced.sa_flags & SA_SIGINFO) != 0) {
    displaced.sa_sigaction(signal, details, context);
  } else {
    displaced.sa_handler(signal);
  }
}

}  // namespace

void prepare_for_ends() {
  holds_failures = std::getenv(hold_variable) != nullptr;
  if (holds_failures) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  struct sigaction own {};
  own.sa_sigaction = on_fatal_signal;
  own.sa_flags = SA_SIGINFO | SA_ONSTACK;
  // This comes before MPI_Init, which leaves alone a signal that has a handler.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS}) {
    auto& [name, displaced] = fatal_signals.at(signal);
    name = strsignal(signal);
    sigaction(signal, nullptr, &displaced);
    if (displaced.sa_handler == SIG_DFL || (has_function(displaced) && only_reports_crash(displaced)))
      sigaction(signal, &own, nullptr);
  }
}

void log_failure(FrameId stack, End::How how, std::string_view detail) {
  if (!may_log_end()) return;
  part().end(stack, how, detail);
  if (!holds_failures) return;
  rank_status()->is_held = true;
  for (;;) pause();
}

void log_exit(int status) {
  if (!may_log_end()) return;
  const int seen_by_parent = status & 0xFF;
  if (seen_by_parent == 0) return part().end(none<FrameId>, End::How::finished);
  std::array<char, 32> detail{};
  std::snprintf(detail.data(), detail.size(), "exit status %d", seen_by_parent);
  log_failure(stack_of_end(), End::How::died, detail.data());
}

void note_fatal_signal(int signal, const ucontext_t& /*context*/) {
  if (may_log_end()) log_failure(stack_of_end(), End::How::died, fatal_signals.at(signal).name);
}

}  // namespace rehearse::detail::recorder
