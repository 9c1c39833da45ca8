#include "record/process/native.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "record/log/decode.h"
#include "record/process/fail.h"
#include "record/process/guard.h"
#include "record/process/part.h"
#include "record/process/stacks.h"

namespace rehearse::detail::recorder {

[[gnu::weak]] void lift_guards();
[[gnu::weak]] void restore_guards();

namespace {

Status* the_status = nullptr;
std::atomic<void (*)()> message_mover = nullptr;

std::string file_of_rank(const char* suffix) {
  return std::string(std::getenv(folder_variable)) + '/' + std::getenv(rank_variable) + suffix;
}

bool begin_recording() {
  const int file = open(file_of_rank(".status").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || ftruncate(file, sizeof(Status)) != 0) fail("cannot make the rank's status");
  void* shared = mmap(nullptr, sizeof(Status), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) fail("cannot map the rank's status");
  close(file);
  the_status = static_cast<Status*>(shared);
  the_status->process = getpid();
  part().open(file_of_rank(".part").c_str(), *the_status);
  return true;
}

}  // namespace

bool is_recording_natively() {
  static const bool is_rank = std::getenv(folder_variable) && std::getenv(rank_variable);
  return is_rank;
}

Entered::Entered() {
  if (!is_recording_natively()) return;
  Caller& own = caller();
  is_counted_ = true;
  is_outermost_ = own.depth++ == 0;
  if (!is_outermost_) return;
  if (lift_guards) lift_guards();
  [[maybe_unused]] static const bool has_begun = begin_recording();
  if (!own.thread) own.thread = the_status->threads++;
  own.stack = current_stack();
}

Entered::~Entered() {
  if (is_outermost_ && restore_guards) restore_guards();
  if (is_counted_) --caller().depth;
}

Blocked::Blocked() {
  Caller& own = caller();
  if (!the_status || !own.thread || (own.is_blocked && !own.polls_idly)) return;
  is_counted_ = true;
  own.polls_idly = false;
  if (!std::exchange(own.is_blocked, true)) ++the_status->blocked;
}

Blocked::~Blocked() {
  if (!is_counted_) return;
  caller().is_blocked = false;
  ++the_status->progress;
  --the_status->blocked;
}

void note_idle_polling() {
  Caller& own = caller();
  if (!the_status || !own.thread || std::exchange(own.is_blocked, true)) return;
  own.polls_idly = true;
  ++the_status->blocked;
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
    if (!bytes.empty()) Decoder{bytes}(*read);
    return read;
  }();
  return *told;
}

void end_with_error(std::string_view error) {
  part().end(caller().stack, End::How::raised, error);
  std::fflush(nullptr);
  _exit(1);
}

void refuse(const std::string& cause) {
  if (is_recording_natively()) std::ofstream(file_of_rank(".refusal")) << cause;
  _exit(1);
}

}  // namespace rehearse::detail::recorder
