#include "tests/checker/harm.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/hash.h"
#include "graph/compare.h"
#include "sim/tensors.h"

namespace rehearse::detail {
namespace {

// Lets one task finish an act only when nothing else can happen, so whatever need not wait for it overtakes
// it.
class StarvingScheduler : public Scheduler {
 public:
  StarvingScheduler(const Acts& acts, Rank rank, TaskId task) : acts_(acts), rank_(rank), task_(task) {}

  void offer(std::span<const Moment> moments) override {
    for (const Moment moment : moments) {
      const Act& act = acts_[act_of(moment)];
      const bool is_starved = act.rank == rank_ && act.task == task_ && phase_of(moment) == Phase::finish;
      is_starved ? offers_.push_back(moment) : offers_.push_front(moment);
    }
  }

  std::optional<Moment> next() override {
    if (offers_.empty()) return std::nullopt;
    const Moment moment = offers_.front();
    offers_.pop_front();
    return moment;
  }

 private:
  const Acts& acts_;
  Rank rank_;
  TaskId task_;
  std::deque<Moment> offers_;
};

Run starved_run(const PreparedPlan& prepared, const Joins& joins, Rank rank = {},
                TaskId task = none<TaskId>) {
  StarvingScheduler scheduler(prepared.acts, rank, task);
  return simulate(prepared, joins, scheduler);
}

// A hash of how far the writes to each slot had got whenever an act began or ceased to use it. It is the same
// in every order unless there is a race.
std::uint64_t memory_history(const PreparedPlan& prepared, const Run& run, Rank rank) {
  const RankPlan& own = prepared.plan.ranks[rank];
  const Slots slots(own);
  Table<SlotId, std::uint64_t> writes(slots.size());
  std::uint64_t history = 0;
  for (const Moment moment : run.order) {
    const Act& act = prepared.acts[act_of(moment)];
    if (act.rank != rank) continue;
    for_each_access(own, own.tasks[act.task], [&](const Access& access) {
      if (prepared.plan.type_of(rank, access.buffer).count() == 0) return;
      const Stretch values = values_of(own.buffers[access.buffer], own.tasks[act.task], act.number);
      for (std::uint32_t i = 0; i < values.count; ++i) {
        const SlotId slot = slots.holding(access.buffer, values.first + i);
        history += mix(mix(index(moment), index(slot)), writes[slot]);
        if (access.use == Use::write) ++writes[slot];
      }
    });
  }
  return history;
}

bool keeps_ticks(const PreparedPlan& prepared, const Run& run, Rank rank) {
  const RankPlan& own = prepared.plan.ranks[rank];
  Table<TaskId, std::uint32_t> finished(own.tasks.size());
  for (const Moment moment : run.order) {
    const Act& act = prepared.acts[act_of(moment)];
    const Task& task = prepared.acts.task(act_of(moment));
    if (act.rank != rank || task.role == Role::compute) continue;
    if (phase_of(moment) == Phase::finish) ++finished[act.task];
    for (const TaskId other : own.tasks.ids()) {
      const Task& above = own.tasks[other];
      const bool is_above = above.role < task.role && (above.role != Role::feed || task.role != Role::fetch);
      if (is_above && finished[other] / above.acts <= act.number / task.acts) return false;
    }
  }
  return true;
}

bool pops_only_what_was_pushed(const PreparedPlan& prepared, const Run& run, Rank rank) {
  Table<Moment, std::size_t> times(2 * prepared.acts.size());
  for (std::size_t time = 0; time < run.order.size(); ++time) times[run.order[time]] = time;
  const RankPlan& own = prepared.plan.ranks[rank];
  for (const Edge& edge : own.edges) {
    const std::uint32_t items =
        edge.kind == EdgeKind::queue ? own.tasks[edge.to].acts * prepared.plan.steps : 0;
    for (std::uint32_t item = 0; item < items; ++item) {
      if (times[start_of(prepared.acts.id(rank, edge.to, item))] <
          times[finish_of(prepared.acts.id(rank, edge.from, item))])
        return false;
    }
  }
  return true;
}

// Who reads or writes the host's tensors.
std::multiset<std::pair<Rank, NameId>> host_traffic(const Plan& plan) {
  std::multiset<std::pair<Rank, NameId>> traffic;
  for (const Rank rank : plan.ranks.ids()) {
    for (const Task& task : plan.ranks[rank].tasks) {
      if (const auto* feed = plan.function_if<Feed>(task))
        traffic.emplace(rank, plan.inputs[feed->input].name);
      if (const auto* fetch = plan.function_if<Fetch>(task)) traffic.emplace(rank, fetch->name);
    }
  }
  return traffic;
}

Fetches fetches_of(const Job& job) {
  const PreparedPlan prepared(job.plan);
  const Run run = starved_run(prepared, Joins(prepared.pairing, Model::buffered));
  return compute_fetches(prepared, run, Inputs(job, 1), Limits{}.tensor_bytes);
}

bool are_close(const std::vector<Fetched>& actual, const std::vector<Fetched>& expected) {
  return std::ranges::equal(actual, expected, [](const Fetched& a, const Fetched& b) {
    return a.value.type() == b.value.type() && compare(a.value, b.value).close();
  });
}

}  // namespace

std::string harm_of_edit(const Job& original, const Job& edited, Rank rank) {
  if (host_traffic(edited.plan) != host_traffic(original.plan)) return "other ranks feed or fetch";
  const PreparedPlan prepared(edited.plan);
  const Run plain = starved_run(prepared, Joins(prepared.pairing, Model::unbuffered));
  if (plain.ending != Ending::finished) return "it hangs";
  const std::uint64_t history = memory_history(prepared, plain, rank);
  const Joins buffered(prepared.pairing, Model::buffered);
  for (const TaskId task : edited.plan.ranks[rank].tasks.ids()) {
    const Run run = starved_run(prepared, buffered, rank, task);
    if (!keeps_ticks(prepared, run, rank)) return "the ticks can get out of order";
    if (!pops_only_what_was_pushed(prepared, run, rank)) return "an empty queue can be popped";
    if (memory_history(prepared, run, rank) != history) return "what a task reads depends on the order";
  }
  return std::ranges::equal(fetches_of(edited), fetches_of(original), are_close) ? "" : "a fetch differs";
}

}  // namespace rehearse::detail
