#include "formats/scenario/tasks/task_builder.h"

#include <fmt/core.h>

#include "base/overloaded.h"
#include "formats/scenario/tasks/words.h"

namespace rehearse::detail::tasks {

TaskBuilder::TaskBuilder(const Setting& setting, std::uint32_t rank_count, SharedSource file,
                         Arithmetic arithmetic)
    : plan(setting.backend, arithmetic, rank_count, setting.limits),
      source(plan.source(std::move(file))),
      actors(plan, source, setting.limits) {}

LaneId TaskBuilder::lane(Rank rank, const Lane& made, bool ordered) {
  const LaneId id = actors.lane(rank, made);
  if (ordered) ordered_lanes_.emplace(rank, id);
  return id;
}

LaneId TaskBuilder::lane_of(ActorId actor) const {
  return plan.plan().ranks[actors.rank_of(actor)].tasks[actors.task_of(actor)].lane;
}

void TaskBuilder::order(ActorId actor) {
  const Rank rank = actors.rank_of(actor);
  if (ordered_lanes_.contains({rank, lane_of(actor)}))
    throw InputError("this lane is `ordered` as its tasks are written, and cannot have another order");
  plan[rank].lanes[lane_of(actor)].order.push_back(actors.task_of(actor));
}

ActorId TaskBuilder::task(ActorBuilder::TaskRequest request, std::span<const WorkSpec> does,
                          const std::optional<Claim>& claim) {
  const bool makes_a_value = request.role == Role::compute || request.role == Role::feed;
  if (!does.empty()) {
    request.work = work_of(request, does, claim);
  } else if (plan.plan().arithmetic == Arithmetic::floating && makes_a_value) {
    throw InputError("a plan whose reference has a graph computes real numbers, so this task needs `does`");
  } else if (claim) {
    throw InputError("a claim is about a kernel, so this task needs `does`");
  }
  const ActorId actor = actors.task(request);
  if (ordered_lanes_.contains({request.rank, request.lane})) {
    std::vector<TaskId>& acts = plan[request.rank].lanes[request.lane].order;
    acts.insert(acts.end(), request.acts, actors.task_of(actor));
  }
  return actor;
}

Work TaskBuilder::work_of(const ActorBuilder::TaskRequest& request, std::span<const WorkSpec> does,
                          const std::optional<Claim>& claim) {
  for (const WorkSpec& spec : does) {
    if (spec.rank != none<Rank> && spec.rank != request.rank) {
      throw InputError(fmt::format("the task is on rank {}, but its buffers on rank {}", index(request.rank),
                                   index(spec.rank)));
    }
  }
  if (!std::holds_alternative<KernelSpec>(does[0].work) && (claim || request.cost.value_or(0) != 0))
    throw InputError("only a kernel can have a cost or a claim");
  return std::visit(Overloaded{[&](KernelSpec own) {
                                 own.kernel.cost = request.cost.value_or(usual_cost(own.kernel.function));
                                 own.kernel.claim = claim;
                                 return store(request.rank, own);
                               },
                               [&](const Message&) -> Work {
                                 std::vector<Message>& messages = plan[request.rank].messages;
                                 const auto begin = static_cast<std::uint32_t>(messages.size());
                                 for (const WorkSpec& spec : does)
                                   messages.push_back(std::get<Message>(spec.work));
                                 return Exchange{{begin, static_cast<std::uint32_t>(does.size())}};
                               },
                               [](const auto& work) -> Work { return work; }},
                    does[0].work);
}

Work TaskBuilder::store(Rank rank, const KernelSpec& call) {
  if (call.outputs.empty() && !std::holds_alternative<Fetch>(call.kernel.function))
    throw InputError("the kernel needs `out`, the buffer that it writes");
  return store_kernel(plan[rank], plan.kernel(call.kernel), call.inputs, call.outputs);
}

Plan TaskBuilder::finish() && {
  std::move(actors).finish();
  return std::move(plan).finish();
}

void check_repetition(const Plan& plan) {
  const auto refuse_once = [&](SiteId site, std::string_view subject) {
    if (!plan.repeats)
      throw InputError(plan.place_of(site), fmt::format("{} cannot go with `repeats: false`", subject));
  };
  for (const RankPlan& rank : plan.ranks) {
    for (const Task& task : rank.tasks) {
      if (task.role != Role::compute) refuse_once(task.site, "a role");
      if (plan.repeats && std::holds_alternative<Free>(task.work)) {
        throw InputError(plan.place_of(task.site),
                         "`free` needs `repeats: false`, since the next step would use the buffer again");
      }
    }
    for (const Edge& edge : rank.edges) {
      if (edge.kind == EdgeKind::queue) refuse_once(edge.site, "a queue");
    }
  }
}

}  // namespace rehearse::detail::tasks
