#include "record/process/native.h"

#include <cstdio>
#include <fstream>
#include <iterator>

#include "record/log/decode.h"
#include "record/process/blocked_threads.h"
#include "record/process/ends.h"
#include "record/process/fail.h"
#include "record/process/guard.h"
#include "record/process/part.h"
#include "record/process/rank.h"
#include "record/process/stacks.h"
#include "record/process/threads.h"

namespace rehearse::detail::recorder {
namespace {

std::atomic<void (*)()> message_mover = nullptr;

}  // namespace

Entered::Entered() {
  if (!is_recording_natively()) return;
  Caller& own = caller();
  is_counted_ = true;
  if (own.depth++ > 0 || !claim_rank()) return;
  lift_guards();
  is_outermost_ = true;
  own.stack = current_stack();
  if (!own.thread) begin_logging_thread();
}

Entered::~Entered() {
  if (!is_counted_) return;
  // In a child that was forked meanwhile it has become 0.
  if (std::uint32_t& depth = caller().depth; depth > 0) --depth;
  if (is_outermost_) restore_guards();
}

Blocked::Blocked() {
  Caller& own = caller();
  if (!rank_status() || !own.thread || (own.is_blocked && !own.polls_idly)) return;
  is_counted_ = true;
  if (!std::exchange(own.polls_idly, false)) note_caller_blocked(true);
  if (!std::exchange(own.is_blocked, true)) ++rank_status()->blocked;
}

Blocked::~Blocked() {
  if (!is_counted_) return;
  caller().is_blocked = false;
  note_caller_blocked(false);
  ++rank_status()->progress;
  --rank_status()->blocked;
}

void note_idle_polling() {
  Caller& own = caller();
  if (!rank_status() || !own.thread || std::exchange(own.is_blocked, true)) return;
  own.polls_idly = true;
  note_caller_blocked(true);
  ++rank_status()->blocked;
}

void keep_messages_moving() {
  if (const auto move = message_mover.load()) move();
}

void set_message_mover(void (*move)()) { message_mover = move; }

const Forcing& forcing() {
  static const Forcing* const told = [] {
    auto* read = new Forcing;
    std::ifstream file;
    if (is_recording_natively()) file.open(file_of_rank(".forcing"), std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    try {
      if (!bytes.empty()) Decoder{bytes}(*read);
    } catch (const BadRecord&) {
      refuse("the recorder is of another release than the program `rehearse`");
    }
    return read;
  }();
  return *told;
}

void end_with_error(std::string_view error) {
  std::fflush(nullptr);
  log_failure(caller().stack, End::How::raised, error);
  end_process(1);
}

void refuse(const std::string& cause) {
  if (is_recording_natively()) std::ofstream(file_of_rank(".refusal")) << cause;
  end_process(1);
}

}  // namespace rehearse::detail::recorder
