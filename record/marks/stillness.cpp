#include "record/marks/stillness.h"

#include <unistd.h>

#include <thread>

#include "record/marks/kernel_view.h"
#include "record/process/blocked_threads.h"

namespace rehearse::detail::recorder {

using namespace std::chrono_literals;

// One look is not enough: a thread may wake another that has been looked at, and then fall asleep.
void Stillness::wait() {
  const auto end = std::chrono::steady_clock::now() + 1s;
  for (std::optional<CpuTimes> last; std::chrono::steady_clock::now() < end;) {
    std::optional<CpuTimes> now = look();
    if (now && now == last) return;
    if (!now) std::this_thread::sleep_for(20us);
    last = std::move(now);
  }
}

void Stillness::note_mark_of_caller() { first_seen_.erase(gettid()); }

std::optional<Stillness::CpuTimes> Stillness::look() {
  // It is measured in CPU time, so that a busy machine changes no order.
  constexpr auto patience = 10ms;
  CpuTimes times;
  for (const pid_t thread : other_threads()) {
    if (is_thread_blocked(thread)) continue;
    const auto used = cpu_time_of(thread);
    if (!used || *used - first_seen_.try_emplace(thread, *used).first->second > patience) continue;
    if (is_awake(thread)) return std::nullopt;
    times[thread] = *used;
  }
  return times;
}

}  // namespace rehearse::detail::recorder
