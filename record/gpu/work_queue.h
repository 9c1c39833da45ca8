#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace rehearse::detail::gpu {

struct Span {
  std::uintptr_t first = 0;
  std::uintptr_t end = 0;
  bool is_written = false;
};

inline Span span_of(const void* address, std::uint64_t bytes, bool is_written) {
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  return {first, first + bytes, is_written};
}

constexpr bool conflict(const Span& a, const Span& b) {
  return std::max(a.first, b.first) < std::min(a.end, b.end) && (a.is_written || b.is_written);
}

enum class WorkId : std::uint64_t {};  // They ascend from 1.

constexpr std::size_t no_stream = std::numeric_limits<std::size_t>::max();

// For each stream, the latest of its work that something follows.
class Clock {
 public:
  void set(std::size_t stream, WorkId work);
  void join(const Clock& other);
  bool has(std::size_t stream, WorkId work) const {
    return stream < latest_.size() && work <= latest_[stream];
  }
  bool has(const Clock& other) const;
  WorkId latest_of(std::size_t stream) const { return latest_.at(stream); }

 private:
  std::vector<WorkId> latest_;
};

// Names a kernel that the interpreter computes, or a host function.
enum class Ticket : std::int64_t {};

struct Work {
  std::vector<Span> spans;
  // Does the work and returns true, or returns false if other ranks have yet to do their part. When it is
  // told to give up, it must make do with what has come. Empty for a kernel.
  std::function<bool(bool gives_up)> attempt;
  Ticket ticket{};

  bool is_seen_by_host = false;  // It uses pinned memory.
  // For work whose memory is not known. It runs after all that its stream follows, and before all that
  // follows it.
  bool keeps_stream_order = false;

  // Work that needs no other rank.
  static Work certain(std::vector<Span> spans, std::function<void()> action) {
    return {std::move(spans), [action = std::move(action)](bool /*gives_up*/) {
              action();
              return true;
            }};
  }
};

// Unfinished work. Each runs as soon as no earlier one has its memory, whatever their streams. So values are
// those of the program's order, and nothing waits that need not: finding what could go wrong is left to the
// checker.
class WorkQueue {
 public:
  // Tries it at once, unless it is a kernel. `earlier_work` is what its stream follows.
  WorkId add(std::size_t stream, Work work, const Clock& earlier_work = {});

  // Whoever takes or claims a kernel computes it, and then finishes it.
  bool has_ready_kernels() const { return !ready_kernels_.empty(); }
  Ticket take_kernel();
  // For the kernel that was just added. False if it cannot run yet.
  bool claim_kernel(Ticket ticket);
  void finish_kernel(Ticket ticket);
  // Tries again what waits for other ranks. Returns whether anything finished.
  bool retry(bool gives_up);

  bool is_empty() const { return items_.empty(); }
  bool waits_for_ranks() const { return !attempted_.empty(); }
  bool has_kernels_to_compute() const { return !ready_kernels_.empty() || !running_kernels_.empty(); }
  bool is_busy(std::span<const Span> spans) const;
  bool would_put_off(std::span<const Span> spans, const Clock& earlier_work) const;
  bool is_done(const Clock& clock) const;
  bool has_work_seen_by_host() const;

 private:
  struct Item {
    std::size_t stream;
    Work work;
    std::size_t blockers = 0;
    std::vector<WorkId> blocked;
  };

  void finish(WorkId id);

  std::uint64_t count_ = 0;
  std::map<WorkId, Item> items_;
  std::vector<WorkId> attempted_;
  std::deque<WorkId> ready_kernels_;
  std::multimap<Ticket, WorkId> running_kernels_;
};

}  // namespace rehearse::detail::gpu
