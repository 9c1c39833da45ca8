#include "record/marks/stillness.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <string>
#include <thread>

#include "record/process/blocked_threads.h"
#include "record/process/fail.h"

namespace rehearse::detail::recorder {
namespace {

using namespace std::chrono_literals;

// Nothing if the thread has ended.
std::optional<std::chrono::nanoseconds> cpu_time_of(pid_t thread) {
  // Linux makes the id of a thread's clock like this, and `pthread_getcpuclockid` needs a `pthread_t`.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U);
  timespec used{};
  if (clock_gettime(clock, &used) != 0) return std::nullopt;
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool is_awake(int threads_folder, const std::string& thread) {
  const int file = openat(threads_folder, (thread + "/stat").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<char, 64> start{};  // "123 (name) R ...", where the name has at most 15 bytes.
  const ssize_t size = read(file, start.data(), start.size());
  close(file);
  const std::string_view text(start.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  const std::string_view rest = text.substr(text.rfind(')') + 1);
  return rest.starts_with(" R") || rest.starts_with(" D");
}

}  // namespace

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
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/task"), closedir);
  if (!folder) fail("cannot list the rank's threads");
  CpuTimes times;
  while (const dirent* entry = readdir(folder.get())) {
    const auto thread = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (thread == 0 || thread == gettid() || is_thread_blocked(thread)) continue;
    const auto used = cpu_time_of(thread);
    if (!used || *used - first_seen_.try_emplace(thread, *used).first->second > patience) continue;
    if (is_awake(dirfd(folder.get()), entry->d_name)) return std::nullopt;
    times[thread] = *used;
  }
  return times;
}

}  // namespace rehearse::detail::recorder
