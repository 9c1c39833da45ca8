#include "record/process/guards/x86_64/thread.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "record/process/caller.h"
#include "record/process/fail.h"
#include "record/process/guards/watcher.h"

namespace rehearse::detail::recorder {
namespace guards {

// A thread's own memory. Only the pages that get used cost any.
struct ThreadRoom {
  alignas(page_bytes) std::array<char, page_bytes> fence;
  std::array<char, 2U << 20U> signal_stack;  // The program's handlers run here too.
  std::array<char, 256U << 10U> shelter;
  ThreadRoom* next;
  std::atomic<pid_t> exiting_thread;  // 0 while its thread lives.
  std::array<std::atomic<std::uintptr_t>, 5> vital_addresses;
};

namespace {

constinit std::atomic<ThreadRoom*> first_room = nullptr;
constinit std::atomic<int> running_threads = 0;

ThreadRoom* take_room() {
  for (ThreadRoom* room = first_room; room; room = room->next) {
    pid_t thread = room->exiting_thread;
    if (thread != 0 && system_call(SYS_tgkill, {getpid(), thread}) == -ESRCH &&
        room->exiting_thread.compare_exchange_strong(thread, 0))
      return room;
  }
  void* memory = mmap(nullptr, sizeof(ThreadRoom), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) fail("cannot make a thread's signal stack");
  auto* room = new (memory) ThreadRoom;
  mprotect(room->fence.data(), page_bytes, PROT_NONE);
  room->next = first_room;
  while (!first_room.compare_exchange_weak(room->next, room)) continue;
  return room;
}

// The kernel writes to the C library's record of a thread whenever it moves the thread to another core.
void note_vital_addresses(ThreadRoom& room) {
  const auto own = reinterpret_cast<std::uintptr_t>(&trap_thread());
  const std::uintptr_t record = pthread_self();
  constexpr std::uintptr_t most_record_bytes = 2560;
  const std::array addresses{own, own + sizeof(TrapThread) - 1, reinterpret_cast<std::uintptr_t>(&errno),
                             record, record + most_record_bytes};
  std::ranges::copy(addresses, room.vital_addresses.begin());
}

bool is_within(const void* address, std::span<const char> stack) {
  return address >= stack.data() && address < stack.data() + stack.size();
}

}  // namespace

bool prepare_thread() {
  TrapThread& own = trap_thread();
  if (own.room) return true;
  if (!start_dispatching(&own.selector)) return false;
  ThreadRoom* room = take_room();
  note_vital_addresses(*room);
  const stack_t stack{room->signal_stack.data(), 0, room->signal_stack.size()};
  system_call(SYS_sigaltstack, {as_argument(&stack), as_argument(&own.programs_signal_stack)});
  change_mask(SIG_UNBLOCK, trap_signals);
  own.room = room;
  set_running(true);
  return true;
}

void note_thread_exit() {
  set_running(false);
  trap_thread().room->exiting_thread = static_cast<pid_t>(system_call(SYS_gettid, {}));
}

bool is_signal_stack_nearly_full() {
  const ThreadRoom* room = trap_thread().room;
  return room && is_within(__builtin_frame_address(0), std::span(room->signal_stack).first(64U << 10U));
}

bool is_used_by_handler(std::uintptr_t address, std::uint64_t length) {
  const auto overlaps = [&](const auto& object) {
    const auto begin = reinterpret_cast<std::uintptr_t>(&object);
    return address < begin + sizeof object && begin < address + length;
  };
  const TrapThread& own = trap_thread();
  return !own.room || overlaps(own.room->signal_stack) || overlaps(own) || overlaps(errno);
}

void set_running(bool is_running) {
  if (std::exchange(trap_thread().is_running, is_running) == is_running) return;
  running_threads += is_running ? 1 : -1;
  if (!is_running || !are_pages_protected()) return;
  sheltered([] { const Standstill after_any_other; });
}

bool are_other_threads_running() { return running_threads > (trap_thread().is_running ? 1 : 0); }

void hold_for_call() {
  const OurCode ours;
  if (!std::exchange(trap_thread().holds_for_call, true)) hold_open();
}

void release_call_hold() {
  const OurCode ours;
  if (std::exchange(trap_thread().holds_for_call, false)) release_hold();
}

bool has_vital_page(PageRange pages) {
  const auto is_inside = [&](std::uintptr_t address) {
    return address >= pages.begin && address < pages.end;
  };
  for (const ThreadRoom* room = first_room; room; room = room->next)
    if (room->exiting_thread == 0 && std::ranges::any_of(room->vital_addresses, is_inside)) return true;
  return false;
}

void leave_program() {
  TrapThread& own = trap_thread();
  if (own.is_in_our_code || (!own.room && !(can_trap() && prepare_thread()))) return;
  own.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  if (!own.holds_for_call) return;
  note_lapse();
  release_call_hold();
}

void resume_program(bool may_pages_be_protected) {
  TrapThread& own = trap_thread();
  if (own.is_in_our_code || !own.room || !(may_pages_be_protected || own.is_always_dispatched)) return;
  if (!own.is_always_dispatched) change_mask(SIG_UNBLOCK, trap_signals);
  own.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
}

void run_sheltered(void (*work)(void*), void* argument) {
  struct Job {
    void (*work)(void*);
    void* argument;
  } job{work, argument};
  constexpr auto run = [](void* given) {
    const Job own = *static_cast<Job*>(given);
    const SignalMask mask = change_mask(SIG_BLOCK, ~trap_signals);
    {
      const OurCode ours;
      own.work(own.argument);
    }
    change_mask(SIG_SETMASK, mask);
  };
  ThreadRoom* room = trap_thread().room;
  const void* frame = __builtin_frame_address(0);
  if (!room || is_within(frame, room->signal_stack) || is_within(frame, room->shelter)) return run(&job);
  call_on_stack(run, &job, room->shelter.data() + room->shelter.size());
}

int change_signal_stack(const stack_t* stack, stack_t* old) {
  TrapThread& own = trap_thread();
  if (!own.room) return static_cast<int>(syscall(SYS_sigaltstack, stack, old));
  // Ours stays, since the program's may be small or share a page with a buffer.
  const stack_t before = std::exchange(own.programs_signal_stack, stack ? *stack : own.programs_signal_stack);
  if (old) *old = before;
  return 0;
}

}  // namespace guards

namespace {

void dispatch_always() {
  guards::TrapThread& own = guards::trap_thread();
  if (own.is_always_dispatched || !guards::can_trap() || !guards::prepare_thread()) return;
  guards::resume_program(true);
  own.is_always_dispatched = true;
}

}  // namespace

void note_thread_starting() {
  if (caller().depth == 0) dispatch_always();
}

void admit_thread() { dispatch_always(); }

}  // namespace rehearse::detail::recorder
