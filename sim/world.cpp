#include "sim/world.h"

#include <algorithm>

#include "base/error.h"

namespace rehearse::detail {

World::World(const Cluster& cluster, const Joins& joins, std::vector<Moment>& woken)
    : cluster_(&cluster),
      network_(cluster.pairing, joins, cluster.acts.size()),
      turns_(joins.model() == Model::one_call_at_a_time ? cluster.plan.ranks.size() : 0) {
  ranks_.items.reserve(cluster.wirings.size());
  for (const Rank rank : cluster.wirings.ids()) {
    ranks_.add(RankState(cluster.wirings[rank], ready_tasks_));
    announce_starts(rank, woken);
  }
}

bool World::is_possible(Moment moment) const {
  const ActId id = act_of(moment);
  const Act& act = cluster_->acts[id];
  const RankState& state = ranks_[act.rank];
  if (state.acts_finished(act.task) != act.number) return false;
  if (phase_of(moment) == Phase::finish) return state.is_running(act.task) && network_.lets_finish(id);
  return state.can_start(act.task) && !(takes_turns(id) && turns_[act.rank].taken);
}

void World::apply(Moment moment, std::vector<Moment>& woken) {
  const ActId id = act_of(moment);
  const Act& act = cluster_->acts[id];
  if (phase_of(moment) == Phase::start) {
    if (network_.lets_finish(id)) released_.push_back(id);
    ranks_[act.rank].start(act.task, ready_tasks_);
    network_.start(id, released_);
    for (const ActId released : released_) {
      if (is_possible(finish_of(released))) woken.push_back(finish_of(released));
    }
    released_.clear();
  } else {
    ENSURE(network_.lets_finish(id));
    ranks_[act.rank].finish(act.task, ready_tasks_);
  }
  if (takes_turns(id)) pass_turn(moment, woken);
  announce_starts(act.rank, woken);
}

bool World::has_ended() const { return std::ranges::all_of(ranks_, &RankState::has_ended); }

void World::announce_starts(Rank rank, std::vector<Moment>& woken) {
  for (const TaskId task : ready_tasks_) {
    const ActId act = cluster_->acts.id(rank, task, ranks_[rank].acts_finished(task));
    if (takes_turns(act)) turns_[rank].ready.push_back(start_of(act));
    woken.push_back(start_of(act));
  }
  ready_tasks_.clear();
}

void World::pass_turn(Moment moment, std::vector<Moment>& woken) {
  CallTurns& turns = turns_[cluster_->acts[act_of(moment)].rank];
  turns.taken = phase_of(moment) == Phase::start;
  if (turns.taken) {
    std::erase(turns.ready, moment);
  } else {
    woken.insert(woken.end(), turns.ready.begin(), turns.ready.end());
  }
}

}  // namespace rehearse::detail
