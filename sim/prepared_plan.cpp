#include "sim/prepared_plan.h"

#include "base/parallel.h"

namespace rehearse::detail {

PreparedPlan::PreparedPlan(const Plan& whole, std::span<const Match> matches)
    : plan(whole), acts(whole), pairing(whole, acts, matches) {
  wirings.items = collect_in_stretches(plan.ranks.ids(), acts.size(), [&](IdRange<Rank> ranks) {
    std::vector<Wiring> own;
    own.reserve(ranks.size());
    for (const Rank rank : ranks) own.emplace_back(plan, rank);
    return own;
  });
  for (const Rank rank : plan.ranks.ids()) {
    for (const LaneId lane : plan.ranks[rank].lanes.ids())
      calls_compete = calls_compete || wirings[rank].is_contested(lane);
  }
}

}  // namespace rehearse::detail
