#include "record/process/marked_memory.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <memory_resource>

#include "record/process/arena.h"
#include "record/process/part.h"

namespace rehearse::detail::recorder {
namespace {

constinit std::atomic<bool> is_any_marked = false;

// Any `free` comes here, perhaps with the part locked. So under `mutex_` nothing is freed or logged.
class MarkedStretches {
 public:
  struct Stretch {
    std::uintptr_t begin;
    std::uintptr_t end;
    AllocationId allocation = none<AllocationId>;
  };

  // The one that has the first of these bytes. Without an allocation, it is the gap that begins there.
  Stretch first_of(std::uintptr_t begin, std::uintptr_t end) {
    const std::lock_guard lock(mutex_);
    const auto next = by_end_.upper_bound(begin);
    if (next == by_end_.end()) return {begin, end};
    return next->second.begin <= begin ? next->second : Stretch{begin, std::min(end, next->second.begin)};
  }

  void add(const Stretch& stretch) {
    const std::lock_guard lock(mutex_);
    by_end_.emplace(stretch.end, stretch);
  }

  void remove(std::uintptr_t begin, std::uintptr_t end) {
    const std::lock_guard lock(mutex_);
    auto next = by_end_.upper_bound(begin);
    while (next != by_end_.end() && next->second.begin < end) next = by_end_.erase(next);
  }

 private:
  std::mutex mutex_;
  Arena arena_;
  std::pmr::map<std::uintptr_t, Stretch> by_end_{&arena_};
};

MarkedStretches& marked_stretches() {
  static auto* const stretches = [] {
    pthread_atfork(nullptr, nullptr, [] { is_any_marked = false; });
    return new MarkedStretches;
  }();
  return *stretches;
}

}  // namespace

Operand marked_operand(std::uintptr_t address, std::uint64_t bytes) {
  static std::mutex declaring;
  const std::lock_guard lock(declaring);
  Operand operand{.count = bytes};
  for (const std::uintptr_t end = address + bytes; address < end;) {
    MarkedStretches::Stretch stretch = marked_stretches().first_of(address, end);
    if (stretch.allocation == none<AllocationId>) {
      stretch.allocation =
          part().declare<AllocationId>(Allocation{.stack = caller().stack, .bytes = stretch.end - address});
      marked_stretches().add(stretch);
    }
    const std::uint64_t length = std::min(end, stretch.end) - address;
    operand.ranges.push_back({stretch.allocation, address - stretch.begin, length});
    address += length;
  }
  is_any_marked = true;
  return operand;
}

bool has_marked_memory() { return is_any_marked.load(std::memory_order_acquire); }

void forget_marked_memory(const void* address, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(address);
  marked_stretches().remove(begin, begin + bytes);
}

}  // namespace rehearse::detail::recorder
