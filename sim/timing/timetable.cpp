#include "sim/timing/timetable.h"

#include <algorithm>

#include "runtime/network.h"
#include "runtime/rank_state.h"
#include "sim/predecessors.h"

namespace rehearse::detail {
namespace {

// Drives the ranks and the network as `World` does. With no choice to make, it needs no scheduler.
class TimetableMaker {
 public:
  TimetableMaker(const PreparedPlan& prepared, const Joins& joins)
      : prepared_(prepared),
        joins_(joins),
        network_(prepared.pairing, joins, prepared.acts.size()),
        openings_(joins.ids().size()),
        made_{.times = Table<Moment, double>(2 * prepared.acts.size())} {
    made_.run.order.reserve(made_.times.size());
    ranks_.items.reserve(prepared.plan.ranks.size());
  }

  Timetable run() && {
    for (const Rank rank : prepared_.plan.ranks.ids()) {
      const Wiring& wiring = prepared_.wirings[rank];
      ranks_.add({rank, wiring.plan().tasks.items, RankState(wiring, joins_.model(), ready_),
                  Table<LaneId, double>(wiring.plan().lanes.size())});
      start_all_ready(ranks_[rank]);
      while (!released_.empty()) {
        const ActId id = released_.back();
        released_.pop_back();
        const Act act = prepared_.acts[id];
        OnRank& own = ranks_[act.rank];
        finish(own, act.task, id, end_of_call(id));
        start_all_ready(own);
      }
    }
    const bool has_ended =
        std::ranges::all_of(ranks_, [](const OnRank& own) { return own.state.has_ended(); });
    made_.run.ending = has_ended ? Ending::finished : Ending::stuck;
    return std::move(made_);
  }

 private:
  struct OnRank {
    Rank rank;
    std::span<const Task> tasks;
    RankState state;
    Table<LaneId, double> free_times;
  };

  void start_all_ready(OnRank& own) {
    while (!ready_.empty()) {
      const TaskId task = ready_.back();
      ready_.pop_back();
      start(own, task);
    }
  }

  void start(OnRank& own, TaskId task_id) {
    const Task& task = own.tasks[index(task_id)];
    const std::uint32_t number = own.state.acts_finished(task_id);
    const ActId id = prepared_.acts.id(own.rank, task_id, number);
    fetch_ahead(own, task_id, id);
    double time = task.lane == none<LaneId> ? 0 : own.free_times[task.lane];
    if (number > 0) time = std::max(time, made_.times[finish_of(ActId{index(id) - 1})]);
    for_each_token(prepared_, {own.rank, task_id, number},
                   [&](Moment cause, const Dependency&) { time = std::max(time, made_.times[cause]); });
    own.state.start(task_id, ready_);
    note(start_of(id), time);
    if (task.lane != none<LaneId>) own.free_times[task.lane] = time;
    if (const auto* compute = std::get_if<Compute>(&task.work)) {
      finish(own, task_id, id, time + prepared_.plan.kernels[compute->kernel].cost);
    } else if (enter_network(id, time)) {
      finish(own, task_id, id, end_of_call(id));
    }
  }

  // The run goes from rank to rank every few tasks, which is more than the processor can foresee.
  void fetch_ahead(const OnRank& own, TaskId task, ActId act) const {
    constexpr std::size_t distance = 8;
    if (index(task) + distance >= own.tasks.size()) return;
    __builtin_prefetch(&own.tasks[index(task) + distance]);
    __builtin_prefetch(&made_.times.items[2 * (index(act) + distance)]);
  }

  // Returns whether the act can finish at once.
  bool enter_network(ActId id, double time) {
    for (const PartyId party : prepared_.pairing.parties_of(id)) {
      double& opening = openings_[joins_.join_of(party)];
      if (joins_.is_awaited(party)) opening = std::max(opening, time);
    }
    opened_.clear();
    network_.start(id, opened_);
    for (const ActId other : opened_) {
      if (other != id && is_running(prepared_.acts[other])) released_.push_back(other);
    }
    return network_.lets_finish(id);
  }

  bool is_running(const Act& act) const {
    return ranks_.has(act.rank) && ranks_[act.rank].state.is_running(act.task) &&
           ranks_[act.rank].state.acts_finished(act.task) == act.number;
  }

  double end_of_call(ActId id) const {
    double time = made_.times[start_of(id)];
    for (const PartyId party : prepared_.pairing.parties_of(id)) {
      if (joins_.waits(party)) time = std::max(time, openings_[joins_.join_of(party)]);
    }
    return time;
  }

  void finish(OnRank& own, TaskId task_id, ActId id, double time) {
    const Task& task = own.tasks[index(task_id)];
    if (task.lane != none<LaneId> && !task.detached) own.free_times[task.lane] = time;
    own.state.finish(task_id, ready_);
    note(finish_of(id), time);
    made_.makespan = std::max(made_.makespan, time);
  }

  void note(Moment moment, double time) {
    made_.run.order.push_back(moment);
    made_.times[moment] = time;
  }

  const PreparedPlan& prepared_;
  const Joins& joins_;
  Network network_;
  Table<Rank, OnRank> ranks_;  // Those that have begun.
  Table<JoinId, double> openings_;
  std::vector<TaskId> ready_;    // Of the rank that is moving.
  std::vector<ActId> released_;  // Running calls that can finish.
  std::vector<ActId> opened_;
  Timetable made_;
};

}  // namespace

bool has_timetable(const PreparedPlan& prepared, const Joins& joins) {
  const auto has_order = [&](Rank rank, LaneId lane) {
    return prepared.wirings[rank].rivals_on(lane).size() < 2;
  };
  for (const Rank rank : prepared.plan.ranks.ids()) {
    for (const LaneId lane : prepared.plan.ranks[rank].lanes.ids()) {
      if (!has_order(rank, lane)) return false;
    }
  }
  return prepared.plan.faults.empty() && joins.model() != Model::one_call_at_a_time;
}

[[gnu::flatten]] Timetable timetable_of(const PreparedPlan& prepared, const Joins& joins) {
  return TimetableMaker(prepared, joins).run();
}

}  // namespace rehearse::detail
