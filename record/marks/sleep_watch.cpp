#include "record/marks/sleep_watch.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <thread>

#include "record/log/marks/unspoken.h"
#include "record/marks/kernel_view.h"
#include "record/process/blocked_threads.h"
#include "record/process/part.h"
#include "record/process/rank.h"
#include "record/process/stacks.h"
#include "record/process/threads.h"

namespace rehearse::detail::recorder {
namespace {

using namespace std::chrono_literals;

struct Sleep {
  std::vector<pid_t> sleepers;
  std::vector<std::chrono::nanoseconds> cpu_times;  // Of those.
  std::uint64_t waiting_for_ranks = 0;

  bool operator==(const Sleep&) const = default;
};

// Nothing if some thread may go on by itself. MPI's own threads only wait for its sockets.
std::optional<Sleep> look_for_sleep() {
  Sleep sleep;
  for (const pid_t thread : other_threads()) {
    if (is_thread_blocked(thread)) {
      ++sleep.waiting_for_ranks;
      continue;
    }
    const Waiting waiting = waiting_of(thread);
    const bool is_librarys = is_thread_of_a_library(thread);
    if (waiting != Waiting::for_a_thread && !(is_librarys && waiting == Waiting::for_files))
      return std::nullopt;
    if (is_librarys) continue;
    sleep.sleepers.push_back(thread);
    sleep.cpu_times.push_back(cpu_time_of(thread).value_or(0ns));
  }
  if (sleep.sleepers.empty()) return std::nullopt;
  return sleep;
}

int stack_signal() { return SIGRTMAX - 1; }

constinit std::atomic<FrameId> told_stack = none<FrameId>;
constinit std::atomic<pid_t> teller = 0;

void tell_stack(int /*signal*/) {
  const int error = errno;
  told_stack = stack_of_end();
  teller = gettid();
  errno = error;
}

// MPICH has a handler by which it hears of failed ranks.
bool has_programs_handler(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || action.sa_handler == tell_stack)
    return false;
  Dl_info found;
  return dladdr(reinterpret_cast<void*>(action.sa_handler), &found) == 0 ||
         std::string_view(found.dli_fname).find("/libmpi") == std::string_view::npos;
}

// A handler may post a semaphore, for a timer or another process.
bool may_signal_wake_a_thread() {
  std::vector<int> signals(static_cast<std::size_t>(SIGRTMAX - SIGRTMIN + 1));
  std::iota(signals.begin(), signals.end(), SIGRTMIN);
  signals.insert(signals.end(), {SIGALRM, SIGCHLD, SIGIO, SIGUSR1, SIGUSR2});
  return std::ranges::any_of(signals, has_programs_handler);
}

// The kernel begins a wait with no time-out again after the handler, so the program notices nothing.
FrameId stack_of_sleeper(pid_t thread) {
  if (blocks_signal(thread, stack_signal())) return none<FrameId>;
  struct sigaction action {};
  action.sa_handler = tell_stack;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(stack_signal(), &action, nullptr);
  teller = 0;
  if (tgkill(getpid(), thread, stack_signal()) != 0) return none<FrameId>;
  const auto end = std::chrono::steady_clock::now() + 5s;
  while (teller != thread && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(200us);
  return teller == thread ? told_stack.load() : none<FrameId>;
}

bool write_down(const Sleep& sleep) {
  std::string bytes(part_header);
  for (const pid_t thread : sleep.sleepers)
    append_record(bytes, sleep_at(stack_of_sleeper(thread), sleep.waiting_for_ranks));
  const std::string draft = file_of_rank(".drowsy");
  return (std::ofstream(draft, std::ios::binary) << bytes << std::flush) &&
         std::rename(draft.c_str(), file_of_rank(".asleep").c_str()) == 0;
}

// One look is not enough: a thread may wake another that has been looked at, and then fall asleep.
void keep_watch(Status& status) {
  std::optional<Sleep> last;
  std::uint64_t last_progress = 0;
  // A process ends with its last thread.
  while (status.threads > 0) {
    std::this_thread::sleep_for(100ms);
    const std::uint64_t progress = status.progress;
    std::optional<Sleep> now;
    if (std::exchange(last_progress, progress) == progress) now = look_for_sleep();
    if (!now) {
      status.asleep_at = 0;
    } else if (status.asleep_at != progress && now == last && !may_signal_wake_a_thread() &&
               write_down(*now)) {
      status.asleep_at = progress;
    }
    last = std::move(now);
  }
}

}  // namespace

void watch_for_sleepers() {
  // The program's signals are for its own threads. The guards need their traps on every thread.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int trap : {SIGSEGV, SIGBUS, SIGTRAP, SIGSYS}) sigdelset(&blocked, trap);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  std::thread(keep_watch, std::ref(*rank_status())).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace rehearse::detail::recorder
