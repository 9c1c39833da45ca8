#include "record/process/threads.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <vector>

#include "record/process/blocked_threads.h"
#include "record/process/guard.h"
#include "record/process/native.h"
#include "record/process/part.h"

namespace rehearse::detail::recorder {
namespace {

// The latest of each thread, by its number.
using HandOvers = std::map<std::uint32_t, HandleId>;

void merge_into(HandOvers& known, const HandOvers& more) {
  for (const auto& [thread, handle] : more) known[thread] = std::max(known[thread], handle);
}

// Only the thread itself changes it while it runs.
struct Life {
  std::uint32_t number = 0;
  std::uint32_t parent = 0;
  // The program has started it, not a library for its own ends. So it may be about to make a call that
  // others wait for, and counts in `Status` from its start.
  bool is_programs = true;
  bool is_followed = true;  // Otherwise nothing is known of its start, and it has no number yet.
  std::uint32_t children = 0;
  HandOvers inherited;  // The hand-overs from before its start. It waits for them at its first call.
  HandOvers gained;     // Likewise, of those that it has joined or met. In the end, all that it adds.
  HandOvers awaited;
  ThreadFunction function = nullptr;
  void* argument = nullptr;
  std::mutex starting;
};

using SharedLife = std::shared_ptr<Life>;

constinit std::atomic<void (*)()> thread_prologue = nullptr;

void end_life(void* life);

struct Lives {
  std::mutex mutex;
  std::map<pthread_t, SharedLife> joinable;
  std::map<const pthread_barrier_t*, std::shared_ptr<HandOvers>> meetings;  // That nobody has left yet.
  std::set<std::uint32_t> numbers{0};
  std::set<pid_t> of_libraries;
  std::atomic<bool> has_programs = false;
  Status before_recording{.threads = 1};
  Status* status = &before_recording;
  pthread_key_t own{};  // Of a `SharedLife` on the heap.

  Lives() { pthread_key_create(&own, end_life); }

  // Two threads want one number only where some thread has started a thousand.
  std::uint32_t take_number(std::uint32_t wanted) {
    while (!numbers.insert(wanted).second) ++wanted;
    return wanted;
  }
};

Lives*& lives() {
  static Lives* all = [] {
    pthread_atfork(nullptr, nullptr, [] { lives() = new Lives; });
    return new Lives;
  }();
  return all;
}

void add_to(std::atomic<std::uint32_t> Status::*count, int change) {
  const std::lock_guard lock(lives()->mutex);
  lives()->status->*count += static_cast<std::uint32_t>(change);
  ++lives()->status->progress;
}

Life& own_life() {
  auto* life = static_cast<SharedLife*>(pthread_getspecific(lives()->own));
  if (!life) {
    const bool is_main = gettid() == getpid();
    life = new SharedLife(new Life{.is_programs = is_main, .is_followed = is_main});
    pthread_setspecific(lives()->own, life);
  }
  return **life;
}

HandleId hand_over() {
  const Entered entered;  // No guard may trap while the part is locked.
  return part().hand_over();
}

// What a thread that starts now must wait for.
HandOvers hand_overs_of(const Life& own) {
  if (caller().thread) return {{own.number, hand_over()}};
  HandOvers handles = own.inherited;
  merge_into(handles, own.gained);
  return handles;
}

// Leaves out what the thread follows anyway.
void drop_known(const Life& own, HandOvers& hand_overs) {
  std::erase_if(hand_overs, [&](const auto& entry) {
    const auto known = own.awaited.find(entry.first);
    return entry.first == own.number || (known != own.awaited.end() && known->second >= entry.second);
  });
}

void wait_for(Life& own, HandOvers& hand_overs) {
  for (const auto& [thread, handle] : hand_overs) part().act(HostWait{caller().stack, handle});
  merge_into(own.awaited, std::exchange(hand_overs, {}));
}

void gain(Life& own, const HandOvers& hand_overs) {
  merge_into(own.gained, hand_overs);
  if (!caller().thread) return;
  drop_known(own, own.gained);
  if (own.gained.empty()) return;
  const Entered entered;
  wait_for(own, own.gained);
}

void end_life(void* life) {
  const std::unique_ptr<SharedLife> shared(static_cast<SharedLife*>(life));
  Life& own = **shared;
  if (caller().thread) own.gained = hand_overs_of(own);
  if (std::exchange(caller().polls_idly, false)) {
    add_to(&Status::blocked, -1);
    note_caller_blocked(false);
  }
  if (own.is_programs || caller().thread) add_to(&Status::threads, -1);
  const std::lock_guard lock(lives()->mutex);
  lives()->of_libraries.erase(gettid());
}

void* live(void* life) {
  admit_thread();
  pthread_setspecific(lives()->own, life);
  Life& own = **static_cast<SharedLife*>(life);
  own.starting.lock();
  own.starting.unlock();
  if (!own.is_followed) {
    const std::lock_guard lock(lives()->mutex);
    lives()->of_libraries.insert(gettid());
  }
  if (const auto prologue = thread_prologue.load(); prologue && own.is_programs) prologue();
  return own.function(own.argument);
}

// Such a pool idles while the program waits, and would hide that all ranks are stuck.
bool is_of_a_pool(ThreadFunction function) {
  constexpr std::array<std::string_view, 7> libraries{"libgomp", "libomp", "libiomp", "libtbb",
                                                      "libmkl",  "blas",   "libblis"};
  Dl_info found;
  if (dladdr(reinterpret_cast<void*>(function), &found) == 0) return false;
  std::string_view file = found.dli_fname;
  file.remove_prefix(file.rfind('/') + 1);
  return file.starts_with("lib") &&
         std::ranges::any_of(libraries, [&](std::string_view name) { return file.find(name) != file.npos; });
}

SharedLife life_of_child(ThreadFunction function, void* argument) {
  SharedLife child(
      new Life{.is_programs = false, .is_followed = false, .function = function, .argument = argument});
  if (caller().depth > 0) return child;
  Life& own = own_life();
  if (!own.is_followed) return child;
  child->is_programs = !is_of_a_pool(function);
  child->is_followed = true;
  lives()->has_programs = true;
  child->parent = own.number;
  child->inherited = hand_overs_of(own);
  const std::lock_guard lock(lives()->mutex);
  child->number = lives()->take_number(own.number * 1000 + ++own.children);
  return child;
}

void keep_joinable(pthread_t thread, const SharedLife& life) {
  const std::lock_guard lock(lives()->mutex);
  lives()->joinable[thread] = life;
}

// It is taken before the join, after which a new thread may get the same id.
SharedLife take_joinable(pthread_t thread) {
  const std::lock_guard lock(lives()->mutex);
  const auto entry = lives()->joinable.extract(thread);
  return entry ? entry.mapped() : nullptr;
}

// A cancelled thread leaves its join by unwinding.
class Joining {
 public:
  explicit Joining(bool is_blocked) : is_blocked_(is_blocked) {
    if (is_blocked_) add_to(&Status::blocked, 1);
  }
  Joining(const Joining&) = delete;
  Joining& operator=(const Joining&) = delete;
  ~Joining() {
    if (is_blocked_) add_to(&Status::blocked, -1);
  }

 private:
  bool is_blocked_;
};

}  // namespace

int start_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadFunction function, void* argument,
                 decltype(&pthread_create) create) {
  if (const auto prologue = thread_prologue.load()) prologue();
  const SharedLife child = life_of_child(function, argument);
  if (child->is_programs) add_to(&Status::threads, 1);
  note_thread_starting();
  auto* const childs_own = new SharedLife(child);
  // The child cannot run the program's code before it has had this lock, so `thread` is not yet freed or
  // joined.
  const std::lock_guard lock(child->starting);
  const int error = create(thread, attributes, live, childs_own);
  if (error == 0) {
    keep_joinable(*thread, child);
  } else {
    delete childs_own;
    if (child->is_programs) add_to(&Status::threads, -1);
  }
  return error;
}

int join_thread(pthread_t thread, bool waits_for_ever, const std::function<int()>& join) {
  const SharedLife other = take_joinable(thread);
  if (!other || caller().depth > 0) return join();
  Life& own = own_life();
  const bool is_counted = (own.is_programs || caller().thread) && !caller().is_blocked;
  const Joining joining(waits_for_ever && is_counted && other->is_programs);
  if (const int error = join(); error != 0) {
    keep_joinable(thread, other);
    return error;
  }
  // A thread that joins its own child knows all that the child has inherited.
  if (other->parent != own.number) merge_into(own.gained, other->inherited);
  gain(own, other->gained);
  return 0;
}

int meet_threads(const pthread_barrier_t* barrier, const std::function<int()>& wait) {
  if (caller().depth > 0) return wait();
  Life& own = own_life();
  const HandOvers brought = hand_overs_of(own);
  std::unique_lock lock(lives()->mutex);
  const auto meeting = lives()->meetings.try_emplace(barrier, std::make_shared<HandOvers>()).first->second;
  merge_into(*meeting, brought);
  lock.unlock();
  const int result = [&] {
    const Joining joining((own.is_programs || caller().thread) && !caller().is_blocked);
    return wait();
  }();
  // The first to leave closes the meeting, so one that comes back early begins the next.
  lock.lock();
  if (const auto open = lives()->meetings.find(barrier);
      open != lives()->meetings.end() && open->second == meeting)
    lives()->meetings.erase(open);
  const HandOvers all = *meeting;
  lock.unlock();
  gain(own, all);
  return result;
}

void begin_logging_thread() {
  Life& own = own_life();
  if (!own.is_programs) add_to(&Status::threads, 1);
  if (!own.is_followed) {
    const std::lock_guard lock(lives()->mutex);
    own.number = lives()->take_number(1);
  }
  caller().thread = own.number;
  if (!own.is_followed) part().gap("a call on a thread that was not started by the program's pthread_create");
  wait_for(own, own.inherited);
  wait_for(own, own.gained);
}

void set_thread_prologue(void (*prologue)()) { thread_prologue = prologue; }

bool is_programs_thread() { return own_life().is_programs; }

bool has_had_threads() { return lives()->has_programs; }

bool is_thread_of_a_library(pid_t thread) {
  const std::lock_guard lock(lives()->mutex);
  return lives()->of_libraries.contains(thread);
}

void count_threads_in(Status& status) {
  const std::lock_guard lock(lives()->mutex);
  status.threads = lives()->status->threads.load();
  status.blocked = lives()->status->blocked.load();
  lives()->status = &status;
}

}  // namespace rehearse::detail::recorder
