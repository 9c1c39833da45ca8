#include "record/mpi/invocation.h"

#include <pthread.h>

#include <mutex>
#include <string>
#include <utility>

#include "record/mpi/deferred.h"
#include "record/mpi/requests.h"

namespace rehearse::detail::mpi_layer {
namespace {

std::atomic<bool> is_following = false;
bool needs_lock = false;
std::mutex layer_mutex;
std::atomic<int> lock_waiters = 0;
std::atomic<pthread_t> last_calling_thread;

constinit thread_local int lock_depth = 0;
constinit thread_local Invocation* innermost = nullptr;

void take_lock() {
  if (!needs_lock || layer_mutex.try_lock()) return;
  ++lock_waiters;
  layer_mutex.lock();
  --lock_waiters;
}

void give_lock() {
  if (needs_lock) layer_mutex.unlock();
}

}  // namespace

Locked::Locked() {
  if (lock_depth++ == 0) take_lock();
}

Locked::~Locked() {
  if (--lock_depth == 0) give_lock();
}

Unlocked::Unlocked() : depth_(std::exchange(lock_depth, 0)) {
  if (depth_ > 0) give_lock();
}

Unlocked::~Unlocked() {
  if (depth_ > 0) take_lock();
  lock_depth = depth_;
}

bool is_lock_wanted() { return lock_waiters.load(std::memory_order_relaxed) > 0; }

void begin_following(bool has_threads) {
  needs_lock = has_threads;
  last_calling_thread = pthread_self();
  is_following = true;
}

void end_following() { is_following = false; }

bool may_call_from_outside() { return is_following && (needs_lock || last_calling_thread == pthread_self()); }

Invocation::Invocation(Function& function)
    : function_(function),
      outer_(std::exchange(innermost, this)),
      is_passed_on_(outer_ != nullptr && outer_->is_passed_on_) {
  if (!is_following) {
    static std::once_flag checked;
    if (recorder::is_recording_natively()) std::call_once(checked, refuse_another_mpi);
  } else if (!is_passed_on_) {
    locked_.emplace();
    last_calling_thread.store(pthread_self(), std::memory_order_relaxed);
    stop_watching_freed();
  }
}

Invocation::~Invocation() { innermost = outer_; }

int Invocation::returning(int code) const {
  if (code != MPI_SUCCESS && caller().actions != actions_before_)
    part().gap(std::string(function_.name) + " that returns an error");
  return code;
}

void Invocation::pass_on() {
  if (is_followed()) {
    release_late_sends();
    unlocked_.emplace();
  }
  is_passed_on_ = true;
}

void Invocation::pass_on_as_gap() {
  if (!is_passed_on_) part().gap(function_.name);
  pass_on();
}

int Invocation::passed(int code) const {
  if (is_followed() && code == MPI_SUCCESS) part().gap(std::string(function_.name) + " with these arguments");
  return code;
}

const char* name_of_call() { return innermost != nullptr ? innermost->function_.name : nullptr; }

TextId text_of_call() {
  Function& function = innermost->function_;
  if (function.text == none<TextId>) {
    // A form for large counts matches the plain one.
    std::string_view name = function.name;
    if (name.ends_with("_c")) name.remove_suffix(2);
    function.text = part().text(name);
  }
  return function.text;
}

}  // namespace rehearse::detail::mpi_layer
