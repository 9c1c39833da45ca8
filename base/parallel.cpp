#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace rehearse::detail {
namespace {

thread_local std::uint32_t most_threads = 0;  // 0 for every core.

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
  const auto take_work = [&] {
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
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < workers) others.emplace_back(take_work);
  } catch (const std::system_error&) {
    // The threads that did start share the work.
  }
  take_work();
  others.clear();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

ThreadLimit::ThreadLimit(std::uint32_t threads) : outer_(most_threads) {
  most_threads = outer_ == 0 ? threads : std::min(outer_, threads);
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
