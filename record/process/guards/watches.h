#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <map>

#include "record/process/guards/budget.h"
#include "record/process/guards/snapshot.h"

namespace rehearse::detail::recorder::guards {

constexpr std::uintptr_t page_bytes = 4096;

constexpr std::uintptr_t page_of(std::uintptr_t address) { return address & ~(page_bytes - 1); }

struct PageRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

struct Watch;
using WatchesByAddress = std::pmr::multimap<std::uintptr_t, Watch*>;

// One buffer in flight.
struct Watch {
  Watch(std::span<const ByteRuns> buffer, std::pmr::memory_resource* memory)
      : bytes(buffer, memory), snapshot(memory), pages(memory) {}

  ByteSet bytes;
  bool is_written = false;  // By the library, so that the program may not read it either.
  WatchId id{};
  call_log::RequestId request = none<call_log::RequestId>;
  AccessCallback callback;  // Only of a watch without a request.
  call_log::FrameId stack = none<call_log::FrameId>;
  std::optional<std::uint32_t> thread;

  Snapshot snapshot;
  bool is_change_known = false;  // A change is accounted for, so it is not compared.
  std::uint32_t uses = 0;

  std::pmr::vector<PageRange> pages;  // Ascending. Empty unless they are protected.
  Grant grant;
  bool is_unwatched = false;          // For some of its time.
  std::uint64_t lapses_at_start = 0;  // See `Protection::lapses`.

  WatchesByAddress::iterator place;
};

// Finds watches by address, in a time that grows with those whose extents come near it.
class WatchIndex {
 public:
  explicit WatchIndex(std::pmr::memory_resource* memory) : by_class_(64, memory) {}

  void add(Watch& watch);
  void remove(Watch& watch);

  // Visits at least each watch that has a byte from `begin` to `end`.
  void for_each_near(std::uintptr_t begin, std::uintptr_t end, auto visit) const {
    for (std::uint64_t classes = used_classes_; classes != 0; classes &= classes - 1) {
      const int bits = std::countr_zero(classes);
      const WatchesByAddress& watches = by_class_[bits];
      for (auto next = watches.lower_bound(begin - std::min(begin, std::uintptr_t{1} << bits));
           next != watches.end() && next->first < end; ++next)
        if (next->second->bytes.end() > begin) visit(*next->second);
    }
  }

 private:
  // By the number of bits in their extents, which bounds how far before a byte they can begin.
  std::pmr::vector<WatchesByAddress> by_class_;
  std::uint64_t used_classes_ = 0;
};

// Tells without a lock that a block of memory holds no buffer, as `free` must nearly always find.
class StartFilter {
 public:
  // One thread at a time may call it, with a `change` of 1 or -1.
  void count(const ByteSet& bytes, int change);
  bool is_empty() const { return total_.load(std::memory_order_relaxed) == 0; }
  bool may_start_in(std::uintptr_t begin, std::uint64_t length) const;

 private:
  static constexpr std::uintptr_t cell_bytes = 256;

  std::array<std::atomic<int>, 16384>
      starts_{};  // Cells that are a multiple of its size apart share a count.
  std::atomic<int> total_ = 0;
};

}  // namespace rehearse::detail::recorder::guards
