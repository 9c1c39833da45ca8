#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace rehearse::detail {

// A lock that one thread, its owner, holds nearly all the time and that another thread needs now and then. A
// plain mutex would starve the other thread.
class YieldingLock {
 public:
  // For the other thread, through `std::lock_guard`.
  void lock() {
    is_wanted_ = true;
    mutex_.lock();
    is_wanted_ = false;
  }
  void unlock() { mutex_.unlock(); }

  // For the owner.
  void lock_as_owner() {
    while (is_wanted_) std::this_thread::yield();
    mutex_.lock();
  }
  template <class Action>
  void unlocked_for(const Action& action) {
    const struct Relock {
      YieldingLock& lock;
      ~Relock() { lock.lock_as_owner(); }
    } relock{*this};
    unlock();
    action();
  }
  void yield_if_wanted() {
    if (is_wanted_) unlocked_for([] {});
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_wanted_ = false;
};

}  // namespace rehearse::detail
