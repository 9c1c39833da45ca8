#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.h"
#include "runtime/call_turn.h"

namespace rehearse::detail {

// One direction of an edge: `waiter` needs tokens from `giver`, and has `lead` of them to begin with.
// A bounded edge gives two, and the one that points backwards is what holds a producer back.
struct Dependency {
  TaskId giver;  // None for a queue that nothing pops.
  TaskId waiter;
  std::uint32_t lead = 0;
  EdgeId edge;
  bool is_back_pressure = false;
  bool is_one_to_one = false;  // A token is one act at each end, as in a queue.
};

// A dependency as a large plan can afford to keep it. Its edge has the rest.
struct PackedDependency {
  static constexpr std::uint32_t most_edges = 1U << 30U;

  std::uint32_t edge : 30;
  std::uint32_t is_back_pressure : 1;
  std::uint32_t is_one_to_one : 1;

  Dependency unpacked(const Edge* edges) const {
    const Edge& own = edges[edge];
    const EdgeId id = id_at<EdgeId>(edge);
    if (is_back_pressure != 0) return {own.to, own.from, own.depth, id, true, is_one_to_one != 0};
    return {own.from, own.to, 0, id, false, is_one_to_one != 0};
  }
};

// Some of a rank's dependencies, for a range-based `for`.
struct Dependencies {
  struct Iterator {
    const PackedDependency* packed;
    const Edge* edges;

    Dependency operator*() const { return packed->unpacked(edges); }
    void operator++() { ++packed; }
    bool operator==(const Iterator& other) const { return packed == other.packed; }
  };
  std::span<const PackedDependency> packed;
  const Edge* edges;

  Iterator begin() const { return {packed.data(), edges}; }
  Iterator end() const { return {packed.data() + packed.size(), edges}; }
  std::size_t size() const { return packed.size(); }
};

// The part of one rank's rules that never changes in a run: who depends on whom.
class Wiring {
 public:
  Wiring(const Plan& plan, Rank rank);

  const RankPlan& plan() const { return *plan_; }
  CallTurn call_turn_under(Model model) const { return {*whole_, rank_, model}; }
  Dependencies needs_of(TaskId task) const { return {needs_[task], edges_}; }
  Dependencies needs_on(TaskId task) const { return {dependants_[task], edges_}; }
  // The tasks of a lane that runs whichever is ready.
  std::span<const TaskId> rivals_on(LaneId lane) const { return rivals_[lane]; }

  // Whether a call can block while it holds such a lane, and keep another task from it.
  bool is_contested(LaneId lane) const;

  // Over all steps.
  std::uint32_t acts_of(TaskId task) const { return plan_->tasks[task].acts * steps_; }
  // How many acts the giver must have finished before the waiter's act of this number can start.
  std::uint64_t acts_needed(const Dependency& dependency, std::uint32_t number) const {
    if (!dependency.is_one_to_one) return acts_needed_across_rates(dependency, number);
    return number < dependency.lead ? 0 : number - dependency.lead + 1;
  }
  // Whether a crash or an endless stall keeps this act from ever starting.
  bool halts_at(TaskId task, std::uint32_t number) const {
    return !halts_.empty() && std::ranges::any_of(halts_, [&](const Fault& fault) {
      return fault.task == task && fault.act == number;
    });
  }

 private:
  std::uint64_t acts_needed_across_rates(const Dependency& dependency, std::uint32_t number) const;

  const Plan* whole_;
  Rank rank_;
  const RankPlan* plan_;
  const Edge* edges_;
  std::uint32_t steps_;
  Lists<TaskId, PackedDependency> needs_;
  Lists<TaskId, PackedDependency> dependants_;
  Lists<LaneId, TaskId> rivals_;
  std::vector<Fault> halts_;
};

}  // namespace rehearse::detail
