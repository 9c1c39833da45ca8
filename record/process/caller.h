#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "record/log/records.h"

namespace rehearse::detail::recorder {

using namespace call_log;

enum class Mode : std::uint32_t {
  logged,
  transient,  // Its waits are those of a job's first steps only.
  muted,
  waiting,  // It is in a library's wait, which may hold the host by asking about an event again and again.
};

// What is known of a thread that calls the recorder.
struct Caller {
  std::optional<std::uint32_t> thread;  // Its number in the log.
  Mode mode = Mode::logged;
  FrameId stack = none<FrameId>;  // As it was last looked up.
  int device = 0;
  std::optional<std::uint64_t> host_function;  // That it runs for a stream.

  std::uint64_t actions = 0;  // Its records, leaving out those that only declare a stack.
  HandleId last_hand_over = none<HandleId>;
  std::uint64_t actions_at_hand_over = 0;

  std::uint32_t depth = 0;  // Of `Entered`.
  bool is_writing = false;  // It is in a `Writing`, so a signal's handler must not write.
  bool is_blocked = false;  // It is counted so in the rank's `Status`.
  bool polls_idly = false;  // And that ends with its next record.

  bool is_logged() const { return thread && mode != Mode::muted; }
};

inline Caller& caller() {
  static constinit thread_local Caller own;
  return own;
}

// Holds a lock that writing a record or declaring a stack needs.
class Writing {
 public:
  explicit Writing(std::mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing() {
    mutex_.unlock();
    is_writing_ = was_writing_;
  }

 private:
  std::mutex& mutex_;
  bool& is_writing_ = caller().is_writing;
  bool was_writing_ = std::exchange(is_writing_, true);
};

// PyTorch and gloo name their threads.
bool is_librarys_thread();

}  // namespace rehearse::detail::recorder
