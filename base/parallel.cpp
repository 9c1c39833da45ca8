#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace rehearse::detail {
namespace {

thread_local std::uint32_t most_threads = 0;  // 0 for every core.

// Scripts count on the usual stack of a main thread. Under `ulimit -s unlimited`, others would get a quarter
// of that.
bool start_thread(std::function<void()>& work, std::vector<pthread_t>& threads) {
  constexpr std::size_t stack_bytes = 8U << 20U;
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, &attributes, run, &work) == 0;
  pthread_attr_destroy(&attributes);
  if (has_started) threads.push_back(thread);
  return has_started;
}

}  // namespace

std::uint32_t core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void in_parallel(std::size_t count, std::uint32_t threads, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  const std::size_t workers = std::min<std::size_t>(threads, count);
  std::function<void()> take_work = [&] {
    const ThreadLimit share(static_cast<std::uint32_t>(threads / std::max<std::size_t>(workers, 1)));
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
        next = count;
      }
    }
  };
  std::vector<pthread_t> others;
  others.reserve(workers);
  // If one cannot start, the rest share the work.
  while (others.size() + 1 < workers && start_thread(take_work, others)) continue;
  take_work();
  for (const pthread_t other : others) pthread_join(other, nullptr);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

ThreadLimit::ThreadLimit(std::uint32_t threads) : outer_(most_threads) {
  most_threads = std::max(outer_ == 0 ? threads : std::min(outer_, threads), 1U);
}

ThreadLimit::~ThreadLimit() { most_threads = outer_; }

std::uint32_t threads_for(std::uint64_t acts) {
  // A pass over fewer takes about as long as starting a thread.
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
