#include "sim/world.h"

#include <algorithm>

#include "base/error.h"

namespace rehearse::detail {

World::World(const PreparedPlan& prepared, const Joins& joins, std::vector<Moment>& woken)
    : prepared_(&prepared),
      joins_(&joins),
      contenders_(std::make_shared<const Contenders>(prepared, joins.model())),
      buffers_at_will_(prepared.buffers_at_will(joins)),
      network_(prepared.pairing, joins, prepared.acts.size()) {
  ranks_.items.reserve(prepared.wirings.size());
  for (const Rank rank : prepared.wirings.ids()) {
    ranks_.add(RankState(prepared.wirings[rank], joins.model(), ready_tasks_));
    announce_starts(rank, woken);
  }
}

[[gnu::flatten]] bool World::is_possible(Moment moment) const {
  const ActId id = act_of(moment);
  const Act& act = prepared_->acts[id];
  const RankState& state = ranks_[act.rank];
  if (state.acts_finished(act.task) != act.number) return false;
  if (phase_of(moment) == Phase::finish) return state.is_running(act.task) && network_.lets_finish(id);
  return state.can_start(act.task);
}

[[gnu::flatten]] void World::apply(Moment moment, std::vector<Moment>& woken) {
  const ActId id = act_of(moment);
  const Act& act = prepared_->acts[id];
  const bool starts = phase_of(moment) == Phase::start;
  if (starts) {
    ranks_[act.rank].start(act.task, ready_tasks_);
    if (network_.lets_finish(id)) woken.push_back(finish_of(id));
    network_.start(id, released_);
    for (const ActId released : released_) {
      if (is_possible(finish_of(released))) woken.push_back(finish_of(released));
    }
    released_.clear();
  } else {
    ENSURE(network_.lets_finish(id));
    ranks_[act.rank].finish(act.task, ready_tasks_);
  }

  announce_starts(act.rank, woken);
}

void World::revert(Moment moment) {
  const Act& act = prepared_->acts[act_of(moment)];
  const bool starts = phase_of(moment) == Phase::start;
  if (starts) {
    ranks_[act.rank].revert_start(act.task);
    network_.revert_start(act_of(moment));
  } else {
    ranks_[act.rank].revert_finish(act.task);
  }
}

bool World::has_started(ActId id) const {
  const Act& act = prepared_->acts[id];
  const RankState& state = ranks_[act.rank];
  return act.number < state.acts_finished(act.task) + (state.is_running(act.task) ? 1 : 0);
}

bool World::has_ended() const { return std::ranges::all_of(ranks_, &RankState::has_ended); }

bool World::may_hold(ActId act) const {
  if (!buffers_at_will_) return false;
  const Pairing& pairing = prepared_->pairing;
  const auto is_there = [&](PartyId member) { return has_started(pairing.act_of(member)); };
  for (const PartyId party : pairing.parties_of(act)) {
    if (!joins_->follows_the_model(party)) continue;
    const MeetingId meeting = pairing.meeting_of(party);
    if (!pairing.is_complete(meeting) || !std::ranges::all_of(pairing.members_of(meeting), is_there))
      return true;
  }
  return false;
}

void World::announce_starts(Rank rank, std::vector<Moment>& woken) {
  for (const TaskId task : ready_tasks_)
    woken.push_back(start_of(prepared_->acts.id(rank, task, ranks_[rank].acts_finished(task))));
  ready_tasks_.clear();
}

}  // namespace rehearse::detail
