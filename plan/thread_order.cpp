#include "plan/thread_order.h"

#include <algorithm>

namespace rehearse::detail {

void ThreadOrder::hand_over(LaneId thread, TaskId mark) { hand_overs_[mark] = clocks_[thread]; }

void ThreadOrder::take_over(LaneId thread, TaskId mark) {
  const auto given = hand_overs_.find(mark);
  if (given == hand_overs_.end()) return;
  Clock& clock = clocks_[thread];
  for (const auto& [caller, next] : given->second) clock[caller] = std::max(clock[caller], next);
}

void ThreadOrder::note_call(LaneId thread, const Line& line, bool is_on_streams, TaskId next, SiteId site) {
  clocks_[thread][thread] = TaskId{index(next) + 1};
  const Call call{thread, next};
  if (!follows(thread, std::exchange(last_calls_[line], call)) && !unordered_in_group_)
    unordered_in_group_ = site;
  if (!is_on_streams) return;
  callers_on_streams_.insert(thread);
  if (!follows(thread, std::exchange(last_on_streams_, call)) && !unordered_on_streams_)
    unordered_on_streams_ = site;
}

void ThreadOrder::note_use(LaneId thread, LaneId stream, TaskId next) {
  clocks_[thread][thread] = TaskId{index(next) + 1};
  last_uses_[stream][thread] = next;
  for (const auto& [other, task] : last_uses_[stream]) {
    if (!follows(thread, {other, task})) rivals_.emplace(other, thread);
  }
}

bool ThreadOrder::follows(LaneId thread, const Call& call) {
  return call.thread == none<LaneId> || call.task < clocks_[thread][call.thread];
}

// A stream that two threads share puts their calls in one order, even if their groups differ.
std::optional<SiteId> ThreadOrder::unordered_call() const {
  if (unordered_in_group_) return unordered_in_group_;
  for (const auto& [one, other] : rivals_) {
    if (callers_on_streams_.contains(one) && callers_on_streams_.contains(other))
      return unordered_on_streams_;
  }
  return std::nullopt;
}

}  // namespace rehearse::detail
