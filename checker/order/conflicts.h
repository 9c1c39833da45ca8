#pragma once

#include <functional>
#include <vector>

#include "checker/order/history.h"
#include "runtime/access.h"

namespace rehearse::detail {

struct Touch {
  ActId act = none<ActId>;
  Access access;
};

// Two touches of the same bytes, at least one of them not a read, in the order of the sweep.
struct Conflict {
  Touch earlier;
  Touch later;
};

// Who has touched some memory: its last writer, and the reads since then, as a list in `Readers`.
struct LastTouches {
  static constexpr std::uint32_t no_read = ~0U;

  Touch write;
  std::uint32_t last_read = no_read;
};

// The lists of reads. They share their tails, so memory that is cut in two needs no copy.
class Readers {
 public:
  void reserve(std::size_t reads) { reads_.reserve(reads); }

  // Calls `visit(Conflict)` for what the touch conflicts with, and notes it in `last`.
  template <class Visit>
  void touch(LastTouches& last, const Touch& touch, const Visit& visit) {
    if (last.write.act != none<ActId>) visit(Conflict{last.write, touch});
    if (touch.access.use == Use::read) {
      reads_.push_back({touch, std::exchange(last.last_read, static_cast<std::uint32_t>(reads_.size()))});
      return;
    }
    for (std::uint32_t read = last.last_read; read != LastTouches::no_read; read = reads_[read].before)
      visit(Conflict{reads_[read].touch, touch});
    last = {touch};
  }

 private:
  struct Read {
    Touch touch;
    std::uint32_t before;
  };

  std::vector<Read> reads_;
};

// Which accesses to compare, and how closely.
struct AccessSweep {
  std::span<const ActId> acts;  // Of one rank, in an order that its own edges allow.
  // A strided range counts as all the bytes from its first to its last. That is as quick whatever the
  // strides, and loses no conflict, but some that it gives are none.
  bool takes_hulls = false;
  std::function<bool(const ByteRange&)> includes = {};  // If given, other ranges of views are left out.
};

// The last touches of each byte of the allocations that have views.
class TouchedBytes {
 public:
  TouchedBytes(const Plan& plan, Rank rank, const AccessSweep& sweep);
  ~TouchedBytes();

  bool has_views(BufferId allocation) const {
    return !positions_.empty() && positions_[allocation] != no_views;
  }
  // Returns what the touch conflicts with, which lasts until the next call.
  std::span<const Conflict> touch(const Touch& touch, Readers& readers);

 private:
  class Allocation;
  static constexpr std::uint32_t no_views = ~0U;

  const RankPlan& own_;
  const AccessSweep& sweep_;
  Table<BufferId, std::uint32_t> positions_;
  std::vector<Allocation> allocations_;
  std::vector<Conflict> conflicts_;
};

// Calls `visit(Conflict)` for each write and the reads and the write next to it. If all of those are ordered,
// so are all other conflicts.
template <class Visit>
void for_each_conflict(const History& history, Rank rank, const AccessSweep& sweep, const Visit& visit) {
  const RankPlan& plan = history.plan.ranks[rank];
  const Slots slots(plan);
  Table<SlotId, LastTouches> whole_slots(slots.size());
  TouchedBytes bytes(history.plan, rank, sweep);
  Readers readers;
  readers.reserve(sweep.acts.size());
  for (const ActId act : sweep.acts) {
    const Task& task = plan.tasks[history.acts[act].task];
    for_each_access(plan, task, [&](const Access& access) {
      if (bytes.has_views(access.buffer)) {
        for (const Conflict& conflict : bytes.touch({act, access}, readers)) visit(conflict);
        return;
      }
      const Stretch values = values_of(plan.buffers[access.buffer], task, history.acts[act].number);
      for (std::uint32_t value = values.first; value < values.first + values.count; ++value)
        readers.touch(whole_slots[slots.holding(access.buffer, value)], {act, access}, visit);
    });
  }
}

}  // namespace rehearse::detail
