#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/time_limit.h"
#include "base/workers.h"

namespace rehearse::detail {
namespace {

thread_local std::uint32_t most_threads = 0;  // 0 for every core.

// One call of `in_parallel`. Each worker takes the next i until none is left.
class ParallelLoop {
 public:
  ParallelLoop(std::size_t count, std::uint32_t threads, const std::function<void(std::size_t)>& work)
      : work_(work),
        workers_(std::clamp<std::size_t>(threads, 1, count)),
        share_(std::max(static_cast<std::uint32_t>(threads / workers_), 1U)),
        errors_(count) {
    if (most_threads != 0) share_ = std::min(share_, most_threads);
  }

  void run() {
    has_forked_.store(true, std::memory_order_release);
    if (workers_ == 1) {
      take_work();
    } else {
      call_on_workers(
          workers_, [](void* loop) { static_cast<ParallelLoop*>(loop)->take_work(); }, this);
    }
    ENSURE(workers_done_.load(std::memory_order_acquire) == workers_);
    for (const std::exception_ptr& error : errors_) {
      if (error) std::rethrow_exception(error);
    }
  }

 private:
  void take_work() {
    ENSURE(has_forked_.load(std::memory_order_acquire));
    const TimeLimit time_limit(deadline_);
    const std::uint32_t outer = std::exchange(most_threads, share_);
    for (std::size_t i = take_next(); i < errors_.size(); i = take_next()) {
      try {
        work_(i);
      } catch (...) {
        errors_[i] = std::current_exception();
        next_.store(errors_.size(), std::memory_order_relaxed);  // Every lower i has been taken already.
      }
    }
    most_threads = outer;
    workers_done_.fetch_add(1, std::memory_order_release);
  }

  // Relaxed, so that it hides no race between two calls of `work` from ThreadSanitizer.
  std::size_t take_next() { return next_.fetch_add(1, std::memory_order_relaxed); }

  const std::function<void(std::size_t)>& work_;
  std::size_t workers_;
  std::uint32_t share_;
  TimeLimit::Deadline deadline_ = TimeLimit::deadline();
  std::vector<std::exception_ptr> errors_;
  std::atomic<std::size_t> next_ = 0;
  // oneTBB orders the fork and the join already, but out of ThreadSanitizer's sight. These repeat that order.
  std::atomic<bool> has_forked_ = false;
  std::atomic<std::size_t> workers_done_ = 0;
};

}  // namespace

std::uint32_t core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void in_parallel(std::size_t count, std::uint32_t threads, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  if (count > 1) ParallelLoop(count, threads, work).run();
}

ThreadLimit::ThreadLimit(std::uint32_t threads) : outer_(most_threads) {
  most_threads = std::max(outer_ == 0 ? threads : std::min(outer_, threads), 1U);
}

ThreadLimit::~ThreadLimit() { most_threads = outer_; }

std::uint32_t threads_for(std::uint64_t acts) {
  // A pass over fewer takes about as long as waking a thread.
  constexpr std::uint64_t acts_for_a_thread = 8192;
  if (acts < 2 * acts_for_a_thread) return 1;
  const std::uint32_t most = most_threads == 0 ? core_count() : most_threads;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(most, acts / acts_for_a_thread));
}

void side_by_side(std::uint64_t acts, const std::function<void()>& first,
                  const std::function<void()>& second) {
  in_parallel(2, threads_for(acts), [&](std::size_t i) { (i == 0 ? first : second)(); });
}

}  // namespace rehearse::detail
