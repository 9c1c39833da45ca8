#pragma once

#include <csignal>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "runtime/crash_log.h"

namespace rehearse::detail {

// One rank's region of a crash log, as `runtime/crash_log.h` lays it out. A process has one at a time.
//
// When a rank dies, the launcher sends the others SIGTERM. Each notes that here, so the one without such a
// note is the one that died. The first to be told also prints how to replay the file.
class CrashLog {
 public:
  // Makes the file, with room for every event, and returns whether that worked. A run can do without.
  static bool make(const std::string& path, std::string_view trace, const Plan& plan);
  // Null if this rank cannot reach the file.
  static std::unique_ptr<CrashLog> join(const std::string& path, std::uint64_t trace_bytes, const Plan& plan,
                                        Rank rank);

  // Marks a rank that has stopped answering as the one that died, although it may yet get SIGTERM and note
  // that. Returns whether this rank could reach the file.
  static bool blame(const std::string& path, std::uint64_t trace_bytes, const Plan& plan, Rank rank);
  static std::string hint_for(const std::string& path);

  CrashLog(const CrashLog&) = delete;
  CrashLog& operator=(const CrashLog&) = delete;
  ~CrashLog();

  void add(Event event) {
    *next_ = crash_log_word(event);
    if (++next_ == window_end_) move_window();
  }

 private:
  CrashLog(std::span<std::byte> region, std::span<std::byte> first_head, const std::string& path);
  [[gnu::noinline]] void move_window();
  static void on_sigterm(int signal);

  std::span<std::byte> region_;
  std::span<std::byte> first_head_;
  std::uint32_t* next_;
  std::uint32_t* window_end_;
  std::string hint_;
  std::int64_t began_ms_;
  struct sigaction earlier_ {};
};

}  // namespace rehearse::detail
