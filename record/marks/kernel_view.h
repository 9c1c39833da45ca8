#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

// What Linux tells of this process's threads.
namespace rehearse::detail::recorder {

// All but the caller, with the main thread last.
std::vector<pid_t> other_threads();

// Nothing if the thread has ended.
std::optional<std::chrono::nanoseconds> cpu_time_of(pid_t thread);

bool is_awake(pid_t thread);

enum class Waiting : std::uint8_t {
  for_a_thread,  // On a futex that no other process can reach, and with no time-out.
  for_files,
  otherwise,  // Or not at all, or it is not known.
};

Waiting waiting_of(pid_t thread);

bool blocks_signal(pid_t thread, int signal);

}  // namespace rehearse::detail::recorder
