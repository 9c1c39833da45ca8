#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace example {

// It has no marks, because only its users know what an item stands for.
template <class T>
class Queue {
 public:
  void push(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    has_items_.notify_one();
  }

  T pop() {
    std::unique_lock lock(mutex_);
    has_items_.wait(lock, [&] { return !items_.empty(); });
    return first();
  }

  // For one who must not block, and knows that the item is there.
  T take() {
    const std::lock_guard lock(mutex_);
    if (items_.empty()) throw std::logic_error("the queue is empty");
    return first();
  }

 private:
  T first() {
    T item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  std::mutex mutex_;
  std::condition_variable has_items_;
  std::deque<T> items_;
};

}  // namespace example
