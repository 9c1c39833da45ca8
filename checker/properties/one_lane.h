#pragma once

#include "runtime/access.h"
#include "sim/predecessors.h"

namespace rehearse::detail {

// How a buffer has been used, for `do_lanes_rule_races_out`.
struct UsesOnALane {
  LaneId lane = none<LaneId>;
  TaskId last = none<TaskId>;
  bool was_last_read = false;
  bool may_be_read = true;
  bool may_be_written = true;

  // False unless the lane orders this use after those that it conflicts with.
  bool add(TaskId id, const Task& task, Use use) {
    const bool reads = use == Use::read;
    const auto* collective = std::get_if<Collective>(&task.work);
    const bool may_work_in_place = collective ? collective->pattern != Pattern::all_to_all : !task.is_call();
    if (last == id && !(was_last_read && (reads || may_work_in_place))) return false;
    if ((lane != none<LaneId> && lane != task.lane) || !(reads ? may_be_read : may_be_written)) return false;
    const bool outlasts_its_turn = task.detached || use == Use::free;
    *this = {task.lane, id, reads, reads || !outlasts_its_turn, may_be_written && !outlasts_its_turn};
    return true;
  }
};

// A quick proof for a rank without views that keeps each buffer to one ordered lane. False is no answer.
[[gnu::flatten]] inline bool do_lanes_rule_races_out(const PreparedPlan& prepared, Rank rank) {
  const RankPlan& own = prepared.plan.ranks[rank];
  if (!own.ranges.empty() || !lanes_list_all_acts(prepared, rank)) return false;
  Table<BufferId, UsesOnALane> uses(own.buffers.size());
  bool is_sound = true;
  for (const Lane& lane : own.lanes) {
    for (const TaskId id : lane.order) {
      for_each_operand(own, own.tasks[id], [&](const Access& access) {
        is_sound = is_sound && own.buffers[access.buffer].rate == 1 &&
                   uses[access.buffer].add(id, own.tasks[id], access.use);
      });
      if (!is_sound) return false;
    }
  }
  return true;
}

}  // namespace rehearse::detail
