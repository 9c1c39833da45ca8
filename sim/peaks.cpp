#include "sim/peaks.h"

#include <algorithm>

#include "runtime/access.h"

namespace rehearse::detail {

Peaks peaks_of(const Plan& plan, Rank rank, std::span<const Event> journal) {
  const RankPlan& own = plan.ranks[rank];
  struct Value {
    std::uint32_t uses_left = 0;
    bool is_held = false;
  };
  Table<BufferId, std::size_t> first_value;
  std::size_t value_count = 0;
  for (const Buffer& buffer : own.buffers) {
    first_value.add(std::exchange(value_count, value_count + std::size_t{buffer.rate} * plan.steps));
  }
  std::vector<Value> values(value_count);
  const auto for_each_value = [&](const Task& task, std::uint32_t act, const auto& visit) {
    for_each_access(own, task, [&](const Access& access) {
      const Buffer& buffer = own.buffers[access.buffer];
      const Stretch touched = values_of(buffer, task, act);
      for (Value& value :
           std::span(values).subspan(first_value[access.buffer] + touched.first, touched.count)) {
        visit(value, Peaks{buffer.is_activation ? 1U : 0U, plan.types[buffer.type].bytes()});
      }
    });
  };
  for (const Task& task : own.tasks) {
    for (std::uint32_t act = 0; act < task.acts * plan.steps; ++act) {
      for_each_value(task, act, [](Value& value, Peaks) { ++value.uses_left; });
    }
  }

  Peaks held;
  Peaks peaks;
  Table<TaskId, std::uint32_t> finished(own.tasks.size());
  for (const Event event : journal) {
    if (event.phase == Phase::start) {
      for_each_value(own.tasks[event.task], finished[event.task], [&](Value& value, Peaks size) {
        if (!std::exchange(value.is_held, true)) held = {held.live + size.live, held.bytes + size.bytes};
      });
      peaks = {std::max(peaks.live, held.live), std::max(peaks.bytes, held.bytes)};
    } else {
      for_each_value(own.tasks[event.task], finished[event.task]++, [&](Value& value, Peaks size) {
        if (--value.uses_left == 0) held = {held.live - size.live, held.bytes - size.bytes};
      });
    }
  }
  return peaks;
}

}  // namespace rehearse::detail
