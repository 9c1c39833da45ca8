#include "checker/history.h"

namespace rehearse::detail {

History::History(const Cluster& whole, const Joins& rules, const Run& events)
    : cluster(whole),
      plan(whole.plan),
      acts(whole.acts),
      pairing(whole.pairing),
      joins(rules),
      run(events),
      positions_(2 * acts.size(), never),
      lane_releases_(acts.size(), none<Moment>) {
  for (std::uint32_t position = 0; position < run.order.size(); ++position)
    positions_[run.order[position]] = position;
  started_ = {plan.ranks.size(), [&](const auto& add) {
                for (const Moment moment : run.order) {
                  if (phase_of(moment) == Phase::start) add(acts[act_of(moment)].rank, act_of(moment));
                }
              }};
  for (const Rank rank : plan.ranks.ids()) {
    const Lane* lane = nullptr;
    Moment release = none<Moment>;
    acts.in_lane_order(rank, [&](ActId act) {
      const Lane* previous = std::exchange(lane, ordered_lane_of(act));
      if (lane && lane == previous) lane_releases_[act] = release;
      release = acts.task(act).detached ? start_of(act) : finish_of(act);
    });
  }
}

const Lane* History::ordered_lane_of(ActId act) const {
  const LaneId id = acts.task(act).lane;
  if (id == none<LaneId>) return nullptr;
  const Lane& lane = plan.ranks[acts[act].rank].lanes[id];
  return lane.is_ordered() ? &lane : nullptr;
}

}  // namespace rehearse::detail
