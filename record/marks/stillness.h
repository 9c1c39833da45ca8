#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>

namespace rehearse::detail::recorder {

// Asks the kernel whether the process's other threads sleep. That sees any lock and any wait, without
// replacing one.
class Stillness {
 public:
  // Returns when they all do. It does not wait for one that waits for other ranks, or has long computed or
  // spun without a mark.
  void wait();
  void note_mark_of_caller();

 private:
  using CpuTimes = std::map<pid_t, std::chrono::nanoseconds>;

  // Nothing if a thread is awake.
  std::optional<CpuTimes> look();

  CpuTimes first_seen_;  // Since each thread's last mark.
};

}  // namespace rehearse::detail::recorder
