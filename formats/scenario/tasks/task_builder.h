#pragma once

#include <optional>
#include <set>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "formats/scenario/setting.h"
#include "plan/actor_builder.h"

namespace rehearse::detail::tasks {

struct KernelSpec {
  Kernel kernel;
  std::vector<BufferId> inputs;
  std::vector<BufferId> outputs;
};

// What a task can be given as `does`.
struct WorkSpec {
  std::variant<KernelSpec, Message, Collective, Wait, Free> work;
  Rank rank = none<Rank>;  // Of its buffers.
};

// Adds spelt-out work and ordered lanes to `ActorBuilder`. A `tasks` script and the C++ interface both build
// through it, and so accept the same plans. Its own errors have no place, which the caller knows.
class TaskBuilder {
 public:
  TaskBuilder(const Setting& setting, std::uint32_t rank_count, SharedSource file, Arithmetic arithmetic);
  TaskBuilder(const TaskBuilder&) = delete;
  TaskBuilder& operator=(const TaskBuilder&) = delete;

  // An `ordered` lane runs its tasks in the order in which they are made.
  LaneId lane(Rank rank, const Lane& made, bool ordered);
  // Appends one act of the task to the order of its lane, which it must have.
  void order(ActorId actor);
  LaneId lane_of(ActorId actor) const;
  // `does` is empty, or one piece of work, or the messages of a batch.
  ActorId task(ActorBuilder::TaskRequest request, std::span<const WorkSpec> does,
               const std::optional<Claim>& claim);
  Work store(Rank rank, const KernelSpec& call);
  Plan finish() &&;

  PlanBuilder plan;
  SourceId source;
  ActorBuilder actors;

 private:
  Work work_of(const ActorBuilder::TaskRequest& request, std::span<const WorkSpec> does,
               const std::optional<Claim>& claim);

  std::set<std::pair<Rank, LaneId>> ordered_lanes_;
};

// Ticks and queues are only checked in a plan that repeats, and a `free` lasts for ever. To accept either in
// the other kind of plan would be to prove what was never looked at, or to raise a false alarm.
void check_repetition(const Plan& plan);

}  // namespace rehearse::detail::tasks
