#include "checker/order/history.h"

#include "base/error.h"
#include "base/parallel.h"

namespace rehearse::detail {

History::History(const PreparedPlan& whole, const Joins& rules, const Run& events)
    : prepared(whole), plan(whole.plan), acts(whole.acts), pairing(whole.pairing), joins(rules), run(events) {
  side_by_side(
      acts.size(), [&] { index_run(); }, [&] { find_lane_releases(); });
}

[[gnu::flatten]] void History::index_run() {
  ENSURE(run.ending != Ending::finished || run.order.size() == 2 * acts.size());
  positions_.items.resize(2 * acts.size(), never);
  // Each rank has room for all of its acts, where their own ids would be.
  started_.resize(acts.size());
  ends_of_started_.items.reserve(plan.ranks.size());
  for (const Rank rank : plan.ranks.ids()) ends_of_started_.add(acts.of(rank).first);
  for (std::uint32_t position = 0; position < run.order.size(); ++position) {
    const Moment moment = run.order[position];
    // Each moment comes once, and a finish after its start.
    ENSURE(positions_[moment] == never &&
           (phase_of(moment) == Phase::start || happened(start_of(act_of(moment)))));
    positions_[moment] = position;
    if (phase_of(moment) == Phase::start)
      started_[ends_of_started_[acts[act_of(moment)].rank]++] = act_of(moment);
  }
}

[[gnu::flatten]] void History::find_lane_releases() {
  lane_releases_.items.resize(acts.size(), none<Moment>);
  for (const Rank rank : plan.ranks.ids())
    for_each_lane_release(prepared, rank, [&](ActId act, Moment release) { lane_releases_[act] = release; });
}

[[gnu::flatten]] const Lane* History::ordered_lane_of(ActId act) const {
  const LaneId id = acts.task(act).lane;
  if (id == none<LaneId>) return nullptr;
  const Lane& lane = plan.ranks[acts[act].rank].lanes[id];
  return lane.is_ordered() ? &lane : nullptr;
}

}  // namespace rehearse::detail
