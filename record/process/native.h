#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "record/log/forcing.h"

// What the replacements of MPI, CUDA and NCCL need when they are preloaded into a program of any language.
namespace rehearse::detail::recorder {

// Whether `capture` has started this process with a preloaded recorder. Of a rank's processes, only the first
// to make a call records. In any other this turns false with its first `Entered`.
bool is_recording_natively();

// Each replaced function begins with one. The outermost on a thread opens the rank's part if need be, sets
// `caller().stack`, and lifts the thread's guards until it ends. It does nothing outside a native recording.
class Entered {
 public:
  Entered();
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered();

  // Otherwise a library has called itself, as MPI's file functions do.
  bool is_outermost() const { return is_outermost_; }

 private:
  bool is_outermost_ = false;
  bool is_counted_ = false;
};

// While one lives, the thread waits for other ranks. The launcher looks at the log when all do so for long.
class Blocked {
 public:
  Blocked();
  Blocked(const Blocked&) = delete;
  Blocked& operator=(const Blocked&) = delete;
  ~Blocked();

 private:
  bool is_counted_ = false;
};

// For a thread that has long done nothing but poll, and is as good as blocked. Its next record ends that.
void note_idle_polling();

// For a wait outside MPI to call now and then, so that this rank's buffered sends go on.
void keep_messages_moving();
void set_message_mover(void (*move)());

// What the launcher has told this rank.
const call_log::Forcing& forcing();

// Logs the rank's end at the caller's stack, and ends the process.
[[noreturn]] void end_with_error(std::string_view error);
// Tells the launcher that the rank cannot be recorded, in a sentence for the user, and ends the process.
[[noreturn]] void refuse(const std::string& cause);

}  // namespace rehearse::detail::recorder
