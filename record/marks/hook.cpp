#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "record/gpu/host_use.h"
#include "record/log/marks/silent_thread.h"
#include "record/log/marks/unspoken.h"
#include "record/marks/sleep_watch.h"
#include "record/marks/turns.h"
#include "record/process/marked_memory.h"
#include "record/process/native.h"
#include "record/process/part.h"
#include "record/process/rank.h"
#include "record/process/stacks.h"
#include "record/process/threads.h"

namespace rehearse::detail::recorder {
namespace {

struct MarkArguments {
  int form;
  const char* name;
  std::uint64_t number;
  const void* data;
  std::uint64_t bytes;
  std::uint64_t axes;
  const std::int64_t* begin;
  const std::int64_t* shape;
};

void require_sense(const MarkArguments& given) {
  constexpr std::uint64_t most_axes = 64;
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 47U;
  if (given.form < 0 || given.form > index(last_of(Mark::Form{})))
    refuse("the program has marks of a later release of rehearse");
  if (!given.name) end_with_error("a mark's name is null");
  if (given.form <= index(Mark::Form::finish) && static_cast<std::int64_t>(given.number) < 0)
    end_with_error("a mark's step is negative");
  if (given.bytes > most_bytes) end_with_error("a mark has more bytes than any memory");
  if (given.bytes > 0 && !given.data) end_with_error("a mark has bytes, but its data is null");
  if (given.axes > most_axes) end_with_error("a mark's number of axes is not from 0 to 64");
  if (given.axes > 0 && !(given.begin && given.shape))
    end_with_error("a mark has axes, but its beginning or its shape is null");
}

Accesses accesses_of(const Mark& mark, const MarkArguments& given) {
  if (given.bytes == 0) return {};
  const bool is_written = mark.form == Mark::Form::write;
  const ByteRuns runs{reinterpret_cast<std::uintptr_t>(given.data), given.bytes};
  note_use(none<TextId>, {&runs, 1}, is_written);
  std::optional<gpu::HostUse> use = gpu::use_on_host({&runs, 1}, is_written);
  Operand operand = use ? std::move(use->operand) : marked_operand(runs.address, runs.length);
  operand.name = mark.name;
  Accesses accesses;
  (is_written ? accesses.writes : accesses.reads).push_back(std::move(operand));
  return accesses;
}

Mark::Part part_of(const MarkArguments& given) {
  static const bool keeps_data = std::getenv(keep_parts_variable) != nullptr;
  Mark::Part marked{
      {given.begin, given.begin + given.axes}, {given.shape, given.shape + given.axes}, given.bytes};
  if (keeps_data && given.bytes <= Mark::most_data_bytes)
    marked.data.emplace(static_cast<const char*>(given.data), given.bytes);
  return marked;
}

Mark mark_of(const MarkArguments& given) {
  return {caller().stack, static_cast<Mark::Form>(given.form), part().text(given.name), given.number};
}

// The thread is the recorder's own, and does not enter the log.
void take_mark_of_stream(const MarkArguments& given) {
  Caller& own = caller();
  lift_guards();
  own.stack = current_stack();
  require_sense(given);
  Mark mark = mark_of(given);
  if (mark.has_part()) mark.part = part_of(given);
  mark.host_function = own.host_function;
  const std::uint64_t actions = own.actions;
  if (mark.suits_a_host_function()) {
    std::string fields;
    Encoder{fields}(mark);
    part().add(kind_of<Mark>(), fields);
  } else {
    part().gap("a mark of a pop, a firing, a read or a write in a stream's host function");
  }
  own.actions = actions;  // Any other would be a call.
  restore_guards();
}

void count_firings(Mark::Form form) {
  static constinit thread_local std::uint64_t open = 0;
  if (form == Mark::Form::fire) ++open;
  if (form == Mark::Form::fired && open-- == 0)
    end_with_error("REHEARSE_FIRED has no REHEARSE_FIRE on its thread");
}

void note_other_threads() {
  static constinit std::atomic<bool> is_noted = false;
  if (!rank_status() || !has_had_threads() || is_noted.exchange(true)) return;
  const Entered entered;
  part().act(Thread{silent_thread});
  part().act(Thread{caller().thread.value_or(0)});
}

void note_first_mark() {
  static constinit std::atomic<bool> is_noted = false;
  if (is_noted.exchange(true)) return;
  watch_for_sleepers();
  std::atexit(note_other_threads);  // Threads that start after the last mark could still deadlock.
}

constinit std::atomic<pid_t> marked_process = 0;

bool takes_turns() {
  return marked_process != 0 && caller().depth == 0 && !caller().host_function &&
         marked_process == getpid() && is_programs_thread();
}

// Threads that start or wake at once would race to their next marks, and no seed could repeat that.
void take_turn_on_awakening() {
  if (!takes_turns()) return;
  const Entered entered;
  if (!entered.is_outermost()) return;
  note_first_mark();
  const ThreadTurn turn;
  if (turn.is_taken()) part().act(awakening_at(caller().stack));
}

// Before glibc 2.36, `dlsym` finds an outdated version on x86-64. But `dlvsym` alone would pass a sanitizer's
// by.
decltype(&pthread_cond_wait) real_cond_wait() {
  constexpr const char* name = "pthread_cond_wait";
  void* next = dlsym(RTLD_NEXT, name);
#ifdef __x86_64__
  if (next == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) next = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
  return reinterpret_cast<decltype(&pthread_cond_wait)>(next);
}

// The header gives this in place of a form as the program is loaded.
constexpr int greeting = -1;

void take_mark(const MarkArguments& given) {
  if (given.form == greeting) {
    marked_process = getpid();
    return set_thread_prologue(take_turn_on_awakening);
  }
  if (caller().host_function) return take_mark_of_stream(given);
  const Entered entered;
  if (!is_recording_natively()) return;
  if (!entered.is_outermost()) return part().gap("a mark in a function that MPI or CUDA calls");
  require_sense(given);
  note_first_mark();
  note_other_threads();
  const ThreadTurn turn;
  Mark mark = mark_of(given);
  count_firings(mark.form);
  mark.accesses = accesses_of(mark, given);
  if (mark.has_part()) mark.part = part_of(given);
  part().act(mark);
}

}  // namespace

// To the program it is as if the thread had been slow to get the lock back.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int pthread_cond_wait(pthread_cond_t* condition,
                                                                pthread_mutex_t* mutex) {
  static const auto real = real_cond_wait();
  const int error = real(condition, mutex);
  if (error != 0 || !takes_turns()) return error;
  pthread_mutex_unlock(mutex);
  take_turn_on_awakening();
  return pthread_mutex_lock(mutex);
}

extern "C" [[gnu::visibility("default")]] void rehearse_take_mark(int form, const char* name,
                                                                  std::uint64_t number, const void* data,
                                                                  std::uint64_t bytes, std::uint64_t axes,
                                                                  const std::int64_t* begin,
                                                                  const std::int64_t* shape) {
  take_mark({form, name, number, data, bytes, axes, begin, shape});
}

}  // namespace rehearse::detail::recorder
