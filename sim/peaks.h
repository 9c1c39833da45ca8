#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.h"
#include "runtime/event.h"

namespace rehearse::detail {

// What a rank holds at once, or the most that it ever does.
struct Peaks {
  std::uint64_t live = 0;  // Activations.
  std::uint64_t bytes = 0;
};

// Follows what one rank holds. A value is held from the start of its first use to the finish of its last, and
// the state of a repeating plan all the time. The plan must outlive it.
class Holdings {
 public:
  Holdings(const Plan& plan, Rank rank);

  void apply(Event event);
  // Takes back the event that was applied last.
  void revert(Event event);

  Peaks held() const { return held_; }
  std::uint32_t values_held(BufferId buffer) const { return values_held_[buffer]; }

 private:
  struct Value {
    std::uint32_t uses = 0;
    std::uint32_t started = 0;
    std::uint32_t finished = 0;

    bool is_held() const { return started > 0 && finished < uses; }
  };

  bool is_state(const Buffer& buffer) const;
  void count(TaskId task, std::uint32_t act, std::uint32_t Value::*counter, int change);
  void hold(BufferId buffer, int values);

  const Plan& plan_;
  const RankPlan& own_;
  Table<BufferId, std::size_t> first_value_;
  std::vector<Value> values_;
  Table<BufferId, std::uint32_t> values_held_;
  Table<TaskId, std::uint32_t> finished_;
  Peaks held_;
};

Peaks peaks_of(const Plan& plan, Rank rank, std::span<const Event> journal);

}  // namespace rehearse::detail
