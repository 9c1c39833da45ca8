#include "sim/peaks.h"

#include <algorithm>

#include "runtime/access.h"

namespace rehearse::detail {

Holdings::Holdings(const Plan& plan, Rank rank)
    : plan_(plan), own_(plan.ranks[rank]), values_held_(own_.buffers.size()), finished_(own_.tasks.size()) {
  std::size_t value_count = 0;
  first_value_.items.reserve(own_.buffers.size());
  for (const BufferId id : own_.buffers.ids()) {
    const Buffer& buffer = own_.buffers[id];
    first_value_.add(std::exchange(value_count, value_count + std::size_t{buffer.rate} * plan.steps));
    if (is_state(buffer)) hold(id, static_cast<int>(buffer.slots));
  }
  values_.resize(value_count);
  for (const TaskId task : own_.tasks.ids()) {
    for (std::uint32_t act = 0; act < own_.tasks[task].acts * plan.steps; ++act)
      count(task, act, &Value::uses, 1);
  }
}

void Holdings::apply(Event event) {
  if (event.phase == Phase::start) {
    count(event.task, finished_[event.task], &Value::started, 1);
  } else {
    count(event.task, finished_[event.task]++, &Value::finished, 1);
  }
}

void Holdings::revert(Event event) {
  if (event.phase == Phase::start) {
    count(event.task, finished_[event.task], &Value::started, -1);
  } else {
    count(event.task, --finished_[event.task], &Value::finished, -1);
  }
}

bool Holdings::is_state(const Buffer& buffer) const {
  return plan_.repeats && buffer.initially != Initially::unwritten;
}

void Holdings::count(TaskId id, std::uint32_t act, std::uint32_t Value::*counter, int change) {
  const Task& task = own_.tasks[id];
  for_each_access(own_, task, [&](const Access& access) {
    const Buffer& buffer = own_.buffers[access.buffer];
    if (is_state(buffer)) return;
    const Stretch touched = values_of(buffer, task, act);
    for (Value& value :
         std::span(values_).subspan(first_value_[access.buffer] + touched.first, touched.count)) {
      const bool was_held = value.is_held();
      value.*counter += change;
      if (value.is_held() != was_held) hold(access.buffer, was_held ? -1 : 1);
    }
  });
}

void Holdings::hold(BufferId id, int values) {
  const Buffer& buffer = own_.buffers[id];
  values_held_[id] += values;
  held_.live += buffer.is_activation ? values : 0;
  held_.bytes += values * plan_.types[buffer.type].bytes();
}

[[gnu::flatten]] Peaks peaks_of(const Plan& plan, Rank rank, std::span<const Event> journal) {
  Holdings holdings(plan, rank);
  Peaks peaks = holdings.held();
  for (const Event event : journal) {
    holdings.apply(event);
    peaks = {std::max(peaks.live, holdings.held().live), std::max(peaks.bytes, holdings.held().bytes)};
  }
  return peaks;
}

}  // namespace rehearse::detail
