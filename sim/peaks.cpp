#include "sim/peaks.h"

#include <algorithm>

#include "runtime/access.h"

namespace rehearse::detail {
namespace {

// Whether each task acts once and each buffer takes one value, as in a program.
bool does_all_once(const Plan& plan, const RankPlan& own) {
  return plan.steps == 1 && !plan.repeats &&
         std::ranges::all_of(own.tasks, [](const Task& task) { return task.acts == 1; }) &&
         std::ranges::all_of(own.buffers, [](const Buffer& buffer) { return buffer.rate == 1; });
}

// What `Holdings` would give for such a rank. It reads each task only once, which is three times as quick.
[[gnu::flatten]] Peaks peaks_of_single_values(const Plan& plan, const RankPlan& own,
                                              std::span<const Event> journal) {
  struct Holding {
    std::uint64_t bytes = 0;
    std::uint32_t uses_left = 0;
    bool is_activation = false;
    bool has_begun = false;
  };
  Table<BufferId, Holding> holdings(own.buffers.size());
  TypeId type = none<TypeId>;
  std::uint64_t bytes = 0;
  for (const BufferId id : own.buffers.ids()) {
    if (std::exchange(type, own.buffers[id].type) != own.buffers[id].type) bytes = plan.types[type].bytes();
    holdings[id].bytes = bytes;
    holdings[id].is_activation = own.buffers[id].is_activation;
  }
  std::vector<Holding*> uses;
  uses.reserve(own.operands.size() + own.messages.size());
  std::vector<std::size_t> first_uses(own.tasks.size() + 1);
  for (const TaskId task : own.tasks.ids()) {
    for_each_access(own, own.tasks[task],
                    [&](const Access& access) { ++uses.emplace_back(&holdings[access.buffer])->uses_left; });
    first_uses[index(task) + 1] = uses.size();
  }
  Peaks held;
  Peaks peaks;
  for (const auto [task, phase] : journal) {
    for (std::size_t use = first_uses[index(task)]; use < first_uses[index(task) + 1]; ++use) {
      Holding& holding = *uses[use];
      if (phase == Phase::finish) {
        if (--holding.uses_left == 0)
          held = {held.live - (holding.is_activation ? 1 : 0), held.bytes - holding.bytes};
      } else if (!std::exchange(holding.has_begun, true)) {
        held = {held.live + (holding.is_activation ? 1 : 0), held.bytes + holding.bytes};
        peaks = {std::max(peaks.live, held.live), std::max(peaks.bytes, held.bytes)};
      }
    }
  }
  return peaks;
}

}  // namespace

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
  if (does_all_once(plan, plan.ranks[rank])) return peaks_of_single_values(plan, plan.ranks[rank], journal);
  Holdings holdings(plan, rank);
  Peaks peaks = holdings.held();
  for (const Event event : journal) {
    holdings.apply(event);
    peaks = {std::max(peaks.live, holdings.held().live), std::max(peaks.bytes, holdings.held().bytes)};
  }
  return peaks;
}

}  // namespace rehearse::detail
