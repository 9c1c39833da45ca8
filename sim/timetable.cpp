#include "sim/timetable.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"

namespace rehearse::detail {
namespace {

class Timetable {
 public:
  Timetable(const Cluster& cluster, const Joins& joins)
      : cluster_(cluster), joins_(joins), times_(2 * cluster.acts.size()), openings_(joins.ids().size()) {
    for (const RankPlan& rank : cluster.plan.ranks) free_times_.add(Table<LaneId, double>(rank.lanes.size()));
  }

  void add(Moment moment) {
    const Act& act = cluster_.acts[act_of(moment)];
    const Task& task = cluster_.plan.ranks[act.rank].tasks[act.task];
    const bool starts = phase_of(moment) == Phase::start;
    times_[moment] = starts ? start(act_of(moment), act, task) : finish(act_of(moment), task);
    if (task.lane != none<LaneId> && starts == task.detached)
      free_times_[act.rank][task.lane] = times_[moment];
  }

  Table<Moment, double> times() && { return std::move(times_); }

 private:
  double start(ActId id, const Act& act, const Task& task) {
    double time = act.number == 0 ? 0 : times_[finish_of(ActId{index(id) - 1})];
    if (task.lane != none<LaneId>) time = std::max(time, free_times_[act.rank][task.lane]);
    const Wiring& wiring = cluster_.wirings[act.rank];
    for (const Dependency& dependency : wiring.needs_of(act.task)) {
      const auto needed = static_cast<std::uint32_t>(wiring.acts_needed(dependency, act.number));
      if (needed > 0)
        time = std::max(time, times_[finish_of(cluster_.acts.id(act.rank, dependency.giver, needed - 1))]);
    }
    for (const PartyId party : cluster_.pairing.parties_of(id)) {
      double& opening = openings_[joins_.join_of(party)];
      if (joins_.is_awaited(party)) opening = std::max(opening, time);
    }
    return time;
  }

  double finish(ActId id, const Task& task) const {
    double time = times_[start_of(id)];
    if (const auto* compute = std::get_if<Compute>(&task.work))
      return time + cluster_.plan.kernels[compute->kernel].cost;
    for (const PartyId party : cluster_.pairing.parties_of(id)) {
      if (joins_.waits(party)) time = std::max(time, openings_[joins_.join_of(party)]);
    }
    return time;
  }

  const Cluster& cluster_;
  const Joins& joins_;
  Table<Moment, double> times_;
  Table<JoinId, double> openings_;
  Table<Rank, Table<LaneId, double>> free_times_;
};

// Kernels that overlap on several streams keep their rank busy only once.
double time_in_kernels(const Cluster& cluster, Rank rank, const Table<Moment, double>& times) {
  std::vector<std::pair<double, double>> kernels;
  for (const ActId act : cluster.acts.of(rank)) {
    if (times[finish_of(act)] > times[start_of(act)] &&
        std::holds_alternative<Compute>(cluster.acts.task(act).work))
      kernels.emplace_back(times[start_of(act)], times[finish_of(act)]);
  }
  if (!std::ranges::is_sorted(kernels)) std::ranges::sort(kernels);
  double busy = 0;
  double busy_until = 0;
  for (const auto& [start, finish] : kernels) {
    busy += std::max(0.0, finish - std::max(start, busy_until));
    busy_until = std::max(busy_until, finish);
  }
  return busy;
}

}  // namespace

bool has_timetable(const Cluster& cluster, const Joins& joins) {
  const auto has_order = [&](Rank rank, LaneId lane) {
    return cluster.wirings[rank].rivals_on(lane).size() < 2;
  };
  for (const Rank rank : cluster.plan.ranks.ids()) {
    for (const LaneId lane : cluster.plan.ranks[rank].lanes.ids()) {
      if (!has_order(rank, lane)) return false;
    }
  }
  return cluster.plan.faults.empty() && joins.model() != Model::one_call_at_a_time;
}

Table<Moment, double> timetable_of(const Cluster& cluster, const Joins& joins, const Run& run) {
  Timetable timetable(cluster, joins);
  for (const Moment moment : run.order) timetable.add(moment);
  return std::move(timetable).times();
}

double bubble_in(const Cluster& cluster, const Table<Moment, double>& times, double makespan) {
  if (makespan == 0) return 0;
  Table<Rank, double> busy(cluster.plan.ranks.size());
  in_stretches(busy.ids(), cluster.acts.size(), [&](IdRange<Rank> ranks) {
    for (const Rank rank : ranks) busy[rank] = time_in_kernels(cluster, rank, times);
  });
  const double whole = makespan * static_cast<double>(busy.size());
  return std::max(0.0, 1 - std::accumulate(busy.begin(), busy.end(), 0.0) / whole);
}

void for_each_journal(const Cluster& cluster, const Run& run, const Table<Moment, double>& times,
                      const std::function<void(Rank, std::span<const Event>)>& visit) {
  // Each rank has room for all of its moments, where their own ids would be.
  std::vector<Moment> moments(times.size());
  Table<Rank, std::size_t> ends;
  for (const Rank rank : cluster.plan.ranks.ids()) ends.add(2 * cluster.acts.of(rank).first);
  for (const Moment moment : run.order) moments[ends[cluster.acts[act_of(moment)].rank]++] = moment;

  in_stretches(ends.ids(), cluster.acts.size(), [&](IdRange<Rank> ranks) {
    std::vector<Event> journal;
    for (const Rank rank : ranks) {
      const std::span own(moments.data() + 2 * cluster.acts.of(rank).first, moments.data() + ends[rank]);
      sort_by_time(own, times);
      journal.clear();
      for (const Moment moment : own)
        journal.push_back({cluster.acts[act_of(moment)].task, phase_of(moment)});
      visit(rank, journal);
    }
  });
}

// Most moments of a rank are at most a few places from where they belong.
void sort_by_time(std::span<Moment> moments, const Table<Moment, double>& times) {
  std::size_t moves_left = 8 * moments.size();
  for (std::size_t next = 1; next < moments.size() && moves_left > 0; ++next) {
    for (std::size_t i = next; i > 0 && moves_left > 0 && times[moments[i]] < times[moments[i - 1]];
         --i, --moves_left)
      std::swap(moments[i], moments[i - 1]);
  }
  if (moves_left == 0) std::ranges::stable_sort(moments, {}, [&](Moment moment) { return times[moment]; });
}

}  // namespace rehearse::detail
