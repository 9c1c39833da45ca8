#include "record/process/blocked_threads.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace rehearse::detail::recorder {
namespace {

constinit std::array<std::atomic<pid_t>, 64> blocked_threads{};

}  // namespace

void note_caller_blocked(bool is_blocked) {
  static thread_local const pid_t own = gettid();
  for (std::atomic<pid_t>& slot : blocked_threads) {
    pid_t expected = is_blocked ? 0 : own;
    if (slot == expected && slot.compare_exchange_strong(expected, is_blocked ? own : 0)) return;
  }
}

bool is_thread_blocked(pid_t thread) {
  return std::ranges::any_of(blocked_threads, [&](const std::atomic<pid_t>& slot) { return slot == thread; });
}

}  // namespace rehearse::detail::recorder
