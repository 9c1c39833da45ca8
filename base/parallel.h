#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/id.h"

namespace rehearse::detail {

// The cores that this process may use.
std::uint32_t core_count();

// Calls `work(i)` for each i below `count`, on up to `threads` threads, the caller's among them. If some
// throw, it throws what the lowest i did, so that not even an error depends on the number of threads.
void in_parallel(std::size_t count, std::uint32_t threads, const std::function<void(std::size_t)>& work);

// While it lives, the passes over a plan that this thread makes use at most so many threads. Without one they
// use every core, and within `in_parallel` their share of its threads.
class ThreadLimit {
 public:
  explicit ThreadLimit(std::uint32_t threads);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  std::uint32_t outer_;
};

// How many threads are worth starting for a pass over so many acts.
std::uint32_t threads_for(std::uint64_t acts);

// The i-th of `parts` stretches of ids, all about as long.
template <IsId Id>
IdRange<Id> stretch_of(IdRange<Id> ids, std::size_t i, std::size_t parts) {
  return {ids.first + ids.size() * i / parts, ids.first + ids.size() * (i + 1) / parts};
}

// Calls `work(IdRange<Id>)` for stretches that together are `ids`, in a pass over so many acts.
template <IsId Id, class Work>
void in_stretches(IdRange<Id> ids, std::uint64_t acts, const Work& work) {
  const std::uint32_t threads = threads_for(acts);
  if (threads == 1) return work(ids);
  const std::size_t parts = 4 * threads;  // So that a thread that starts late does less.
  in_parallel(parts, threads, [&](std::size_t i) { work(stretch_of(ids, i, parts)); });
}

// Likewise, where `work` returns a vector. This joins those in their order.
template <IsId Id, class Work>
auto collect_in_stretches(IdRange<Id> ids, std::uint64_t acts, const Work& work) {
  const std::uint32_t threads = threads_for(acts);
  if (threads == 1) return work(ids);
  std::vector<decltype(work(ids))> parts(4 * threads);
  in_parallel(parts.size(), threads,
              [&](std::size_t i) { parts[i] = work(stretch_of(ids, i, parts.size())); });
  decltype(work(ids)) all;
  for (auto& part : parts)
    all.insert(all.end(), std::move_iterator(part.begin()), std::move_iterator(part.end()));
  return all;
}

// Runs two passes over so many acts, which change nothing that the other reads. Put the one that allocates
// more first: it mostly stays on the calling thread, whose heap has room already.
void side_by_side(std::uint64_t acts, const std::function<void()>& first,
                  const std::function<void()>& second);

}  // namespace rehearse::detail
