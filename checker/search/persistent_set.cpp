#include "checker/search/persistent_set.h"

#include "base/error.h"

namespace rehearse::detail {

PersistentSets::PersistentSets(const PreparedPlan& prepared, const Joins& joins, const World& world,
                               Moment withheld)
    : prepared_(prepared),
      joins_(joins),
      world_(world),
      contenders_(world.contenders()),
      withheld_(withheld),
      marks_(prepared.acts.size()) {}

std::vector<Moment> PersistentSets::find() {
  // Any set is sound, so on many ranks it does not pay to look for the very smallest.
  constexpr int most_seeds = 12;
  std::vector<Moment> smallest;
  int seeds = 0;
  for (auto rank = candidates_.begin(); rank != candidates_.end() && seeds < most_seeds;) {
    const int seeds_before = seeds;
    contenders_.for_each_foremost(*rank, world_.state_of(*rank), [&](TaskId task) {
      ++work_;
      if (smallest.size() == 1 || seeds == most_seeds || !is_option({*rank, task})) return;
      ++seeds;
      std::vector<Moment> starts =
          grown_from({*rank, task}, smallest.empty() ? SIZE_MAX : smallest.size() - 1);
      if (!starts.empty()) smallest = std::move(starts);
    });
    if (smallest.size() == 1) break;
    rank = seeds == seeds_before ? candidates_.erase(rank) : std::next(rank);
  }
  return smallest;
}

// None if the task has ended.
ActId PersistentSets::next_act(Place place) const {
  const std::uint32_t number = world_.state_of(place.rank).acts_finished(place.task);
  if (number == prepared_.wirings[place.rank].acts_of(place.task)) return none<ActId>;
  return prepared_.acts.id(place.rank, place.task, number);
}

bool PersistentSets::is_option(Place place) const {
  const ActId act = next_act(place);
  return act != none<ActId> && start_of(act) != withheld_ && world_.is_possible(start_of(act));
}

// A start brings its rivals in, and what cannot move brings in one thing that it cannot do without. Gives
// nothing if that comes to more than `most` starts.
std::vector<Moment> PersistentSets::grown_from(Place seed, std::size_t most) {
  ENSURE(is_option(seed) && most > 0);
  ++mark_;
  std::vector<Moment> starts;
  for (open_ = {seed}; !open_.empty(); ++work_) {
    const Place place = open_.back();
    open_.pop_back();
    const ActId act = place.task == none<TaskId> ? none<ActId> : next_act(place);
    if (act == none<ActId> || std::exchange(marks_[act], mark_) == mark_) continue;
    if (is_option(place)) {
      if (starts.size() == most) return {};
      starts.push_back(start_of(act));
      add_rivals(place);
    } else {
      open_.push_back(world_.has_started(act) ? obstacle_to_finish(act) : obstacle_to_start(place));
    }
  }
  return starts;
}

void PersistentSets::add_rivals(Place place) {
  const auto [rank, task] = place;
  const RankPlan& plan = prepared_.plan.ranks[rank];
  if (contenders_.for_call_turn(rank, task)) {
    contenders_.for_each_foremost(rank, world_.state_of(rank), [&](TaskId rival) {
      open_.push_back({place.rank, rival});
    });
  }
  if (!contenders_.for_lane(rank, task)) return;
  for (const TaskId rival : prepared_.wirings[rank].rivals_on(plan.tasks[task].lane)) {
    // Two kernels commute, since each gives the lane back whatever else happens.
    if (plan.tasks[task].is_call() || plan.tasks[rival].is_call()) open_.push_back({rank, rival});
  }
}

PersistentSets::Place PersistentSets::obstacle_to_start(Place place) const {
  const auto [rank, task] = place;
  const RankPlan& plan = prepared_.plan.ranks[rank];
  const Wiring& wiring = prepared_.wirings[rank];
  const RankState& state = world_.state_of(rank);
  const LaneId lane = plan.tasks[task].lane;
  ENSURE(!state.is_running(task));
  if (lane != none<LaneId> && plan.lanes[lane].is_ordered() && state.head_of(lane) != task)
    return {rank, state.head_of(lane)};
  for (const Dependency& dependency : wiring.needs_of(task)) {
    if (!state.is_met(dependency)) return {rank, dependency.giver};
  }
  if (contenders_.for_lane(rank, task)) {
    for (const TaskId rival : wiring.rivals_on(lane)) {
      if (state.is_running(rival) && !plan.tasks[rival].detached) return {rank, rival};
    }
  }
  return {rank, state.takes_call_turn(task) ? state.call_turn_holder() : none<TaskId>};
}

PersistentSets::Place PersistentSets::obstacle_to_finish(ActId act) const {
  for (const PartyId party : prepared_.pairing.parties_of(act)) {
    if (!joins_.waits(party)) continue;
    for (const PartyId member : joins_.members_of(joins_.join_of(party))) {
      const ActId other = prepared_.pairing.act_of(member);
      if (joins_.is_awaited(member) && !world_.has_started(other))
        return {prepared_.acts[other].rank, prepared_.acts[other].task};
    }
  }
  return {};
}

}  // namespace rehearse::detail
