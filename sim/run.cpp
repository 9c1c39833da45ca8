#include "sim/run.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "sim/world.h"

namespace rehearse::detail {
namespace {

// Follows each rank's journal as far as the rules allow, and returns to a rank when another has moved it.
class Replayer {
 public:
  Replayer(const Cluster& cluster, const Joins& joins, const Journals& journals)
      : cluster_(cluster), journals_(journals), world_(cluster, joins, woken_), replayed_(journals.size()) {}

  Run run() {
    for (const Rank rank : journals_.ids()) advance(rank);
    while (!woken_.empty()) {
      const Moment moment = woken_.back();
      woken_.pop_back();
      advance(cluster_.acts[act_of(moment)].rank);
    }
    for (const Rank rank : journals_.ids()) {
      if (replayed_[rank] < journals_[rank].size()) throw divergence(rank);
    }
    run_.ending = world_.has_ended() ? Ending::finished : can_move() ? Ending::cut_short : Ending::stuck;
    return std::move(run_);
  }

 private:
  std::optional<Moment> next_of(Rank rank) const {
    if (replayed_[rank] == journals_[rank].size()) return std::nullopt;
    const Event event = journals_[rank][replayed_[rank]];
    if (!cluster_.plan.ranks[rank].tasks.has(event.task)) return std::nullopt;
    const std::uint32_t number = world_.state_of(rank).acts_finished(event.task);
    if (number == cluster_.wirings[rank].acts_of(event.task)) return std::nullopt;
    return moment_of(cluster_.acts.id(rank, event.task, number), event.phase);
  }

  void advance(Rank rank) {
    for (auto moment = next_of(rank); moment && world_.is_possible(*moment); moment = next_of(rank)) {
      world_.apply(*moment, woken_);
      run_.order.push_back(*moment);
      ++replayed_[rank];
    }
  }

  bool can_move() const {
    for (const ActId act : cluster_.acts.ids()) {
      if (world_.is_possible(start_of(act)) || world_.is_possible(finish_of(act))) return true;
    }
    return false;
  }

  InputError divergence(Rank rank) const {
    const Event event = journals_[rank][replayed_[rank]];
    const auto& tasks = cluster_.plan.ranks[rank].tasks;
    return {tasks.has(event.task) ? cluster_.plan.place_of(tasks[event.task].site) : Place{},
            fmt::format("the replay diverges at event {} of rank {}: its task {} cannot {} there",
                        replayed_[rank], index(rank), index(event.task),
                        event.phase == Phase::start ? "start" : "finish")};
  }

  const Cluster& cluster_;
  const Journals& journals_;
  std::vector<Moment> woken_;
  World world_;
  Table<Rank, std::size_t> replayed_;
  Run run_;
};

}  // namespace

Run simulate(const Cluster& cluster, const Joins& joins, Scheduler& scheduler) {
  Run run;
  run.order.reserve(2 * cluster.acts.size());
  std::vector<Moment> woken;
  World world(cluster, joins, woken);
  scheduler.offer(woken);
  while (const std::optional<Moment> moment = scheduler.next()) {
    if (!world.is_possible(*moment)) continue;
    woken.clear();
    world.apply(*moment, woken);
    run.order.push_back(*moment);
    scheduler.offer(woken);
  }
  run.ending = world.has_ended() ? Ending::finished : Ending::stuck;
  return run;
}

Run replay(const Cluster& cluster, const Joins& joins, const Journals& journals) {
  ENSURE(journals.size() == cluster.plan.ranks.size());
  return Replayer(cluster, joins, journals).run();
}

Journals journals_of(const Cluster& cluster, const Run& run) {
  Journals journals(cluster.plan.ranks.size());
  for (const Rank rank : journals.ids()) journals[rank].reserve(2 * cluster.acts.of(rank).size());
  for (const Moment moment : run.order) {
    const Act& act = cluster.acts[act_of(moment)];
    journals[act.rank].push_back({act.task, phase_of(moment)});
  }
  return journals;
}

}  // namespace rehearse::detail
