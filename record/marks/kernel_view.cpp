#include "record/marks/kernel_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>

#include "record/process/fail.h"

namespace rehearse::detail::recorder {
namespace {

// Empty if the thread has ended.
std::string start_of_file(pid_t thread, const char* name) {
  const std::string path = "/proc/self/task/" + std::to_string(thread) + '/' + name;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::array<char, 4096> start{};
  const ssize_t size = read(file, start.data(), start.size());
  close(file);
  return {start.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

bool is_in_private_memory(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {  // "7f00-7f80 rw-p ..."
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::string rights;
    std::istringstream(line) >> std::hex >> begin >> dash >> end >> rights;
    if (begin <= address && address < end) return rights.ends_with('p');
  }
  return false;
}

bool is_call_that_polls(long call) {
#ifdef SYS_poll
  if (call == SYS_poll || call == SYS_epoll_wait) return true;
#endif
  return call == SYS_ppoll || call == SYS_epoll_pwait;
}

}  // namespace

std::vector<pid_t> other_threads() {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/task"), closedir);
  if (!folder) fail("cannot list the rank's threads");
  std::vector<pid_t> threads;
  while (const dirent* entry = readdir(folder.get())) {
    const auto thread = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (thread != 0 && thread != gettid()) threads.push_back(thread);
  }
  std::ranges::stable_partition(threads, [first = getpid()](pid_t thread) { return thread != first; });
  return threads;
}

std::optional<std::chrono::nanoseconds> cpu_time_of(pid_t thread) {
  // Linux makes the id of a thread's clock like this, and `pthread_getcpuclockid` needs a `pthread_t`.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U);
  timespec used{};
  if (clock_gettime(clock, &used) != 0) return std::nullopt;
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool is_awake(pid_t thread) {
  const std::string text = start_of_file(thread, "stat");  // "123 (name) R ..."
  const std::string_view rest = std::string_view(text).substr(text.rfind(')') + 1);
  return rest.starts_with(" R") || rest.starts_with(" D");
}

Waiting waiting_of(pid_t thread) {
  std::istringstream words(start_of_file(thread, "syscall"));  // "running", or a number and its arguments.
  long call = 0;
  std::array<std::uintptr_t, 4> arguments{};
  words >> call >> std::hex;
  for (std::uintptr_t& argument : arguments) words >> argument;
  if (!words) return Waiting::otherwise;
  if (is_call_that_polls(call)) return Waiting::for_files;
  const auto [address, operation, value, time_out] = arguments;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  if (call != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || time_out != 0)
    return Waiting::otherwise;
  // A join and a future wait as if another process could wake them.
  const bool is_private = (operation & FUTEX_PRIVATE_FLAG) != 0 || is_in_private_memory(address);
  return is_private ? Waiting::for_a_thread : Waiting::otherwise;
}

bool blocks_signal(pid_t thread, int signal) {
  constexpr std::string_view key = "\nSigBlk:";
  const std::string text = start_of_file(thread, "status");
  const std::size_t at = text.find(key);
  return at == std::string::npos ||
         (std::strtoull(&text[at + key.size()], nullptr, 16) >> static_cast<unsigned>(signal - 1) & 1U) != 0;
}

}  // namespace rehearse::detail::recorder
