#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace rehearse::detail {

// A lock that one thread, the runner, holds nearly all the time and that a visitor needs now and then. A
// plain mutex would starve the visitor.
class Baton {
 public:
  // The visitor's side, for `std::lock_guard`.
  void lock() {
    is_wanted_ = true;
    mutex_.lock();
    is_wanted_ = false;
  }
  void unlock() { mutex_.unlock(); }

  // The runner's side.
  void take() {
    while (is_wanted_) std::this_thread::yield();
    mutex_.lock();
  }
  template <class Action>
  void put_down_for(const Action& action) {
    const struct Retake {
      Baton& baton;
      ~Retake() { baton.take(); }
    } retake{*this};
    unlock();
    action();
  }
  void offer() {
    if (is_wanted_) put_down_for([] {});
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_wanted_ = false;
};

}  // namespace rehearse::detail
