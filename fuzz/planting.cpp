#include "fuzz/planting.h"

#include <algorithm>

#include "checker/shrink/mend.h"
#include "plan/validate.h"

namespace rehearse::detail {
namespace {

// Null if there are none.
template <class T>
T* any_of(std::vector<T>& items, Random& random) {
  return items.empty() ? nullptr : &items[random.below(static_cast<std::uint32_t>(items.size()))];
}

bool drop_edge(RankPlan& own, Random& random) {
  const Edge* edge = any_of(own.edges.items, random);
  if (edge) own.edges.items.erase(own.edges.begin() + (edge - own.edges.items.data()));
  return edge != nullptr;
}

bool change_depth(RankPlan& own, Random& random) {
  Edge* edge = any_of(own.edges.items, random);
  if (!edge || edge->depth == unbounded) return false;
  edge->depth = edge->depth > 0 && random.below(3) == 0 ? edge->depth - 1 : edge->depth + 1;
  return true;
}

bool swap_calls(RankPlan& own, Random& random) {
  std::vector<TaskId> calls;
  for (const TaskId task : own.tasks.ids()) {
    if (own.tasks[task].is_call()) calls.push_back(task);
  }
  const TaskId* first = any_of(calls, random);
  if (!first || first == &calls.back() || own.tasks[first[0]].acts != own.tasks[first[1]].acts) return false;
  swap_places(own, first[0], first[1]);
  return true;
}

bool change_peer(RankPlan& own, Rank rank, Rank peer, Random& random) {
  Message* message = any_of(own.messages, random);
  return message && peer != rank && std::exchange(message->peer, peer) != peer;
}

// Either the plan leaves a fetch out, or the reference gives an output to another rank.
bool change_owner(Job& job, RankPlan& own, Rank other, Random& random) {
  if (job.reference.program() && !job.reference.program()->outputs.empty() && random.below(2) == 0) {
    const auto reference = std::make_shared<ReferenceProgram>(*job.reference.program());
    job.reference = Reference(reference, job.reference.graph());
    return std::exchange(any_of(reference->outputs, random)->owners, {other}) != std::vector{other};
  }
  const auto fetch = std::ranges::find_if(
      own.tasks, [&](const Task& task) { return job.plan.function_if<Fetch>(task) != nullptr; });
  if (fetch != own.tasks.end()) fetch->work = Wait{};
  return fetch != own.tasks.end();
}

}  // namespace

std::optional<Job> mutated(Job job, Mutation mutation, Random& random) try {
  const auto ranks = static_cast<std::uint32_t>(job.plan.ranks.size());
  const Rank rank{random.below(ranks)};
  const Rank other{random.below(ranks)};
  RankPlan& own = job.plan.ranks[rank];
  const bool is_made = mutation == Mutation::edge_dropped    ? drop_edge(own, random)
                       : mutation == Mutation::depth_changed ? change_depth(own, random)
                       : mutation == Mutation::calls_swapped ? swap_calls(own, random)
                       : mutation == Mutation::wrong_peer    ? change_peer(own, rank, other, random)
                                                             : change_owner(job, own, other, random);
  if (!is_made) return std::nullopt;
  validate(job);
  return job;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace rehearse::detail
