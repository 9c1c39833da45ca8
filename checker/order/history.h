#pragma once

#include <cstdint>
#include <limits>

#include "plan/finding.h"
#include "sim/predecessors.h"
#include "sim/run.h"

namespace rehearse::detail {

// A finding, and how to bring it about.
struct Evidence {
  Finding finding;
  // If the run that was judged does not show the fault itself, one that puts this moment off does.
  Moment put_off = none<Moment>;
};

// What the checkers see: a plan, the order of one run, and what the rules made each moment wait for.
class History {
 public:
  static constexpr std::uint32_t never = std::numeric_limits<std::uint32_t>::max();

  History(const PreparedPlan& whole, const Joins& rules, const Run& events);

  std::uint32_t position(Moment moment) const { return positions_[moment]; }
  bool happened(Moment moment) const { return positions_[moment] != never; }
  bool started(PartyId party) const { return happened(start_of(pairing.act_of(party))); }

  // In the order in which they did.
  std::span<const ActId> started_on(Rank rank) const {
    return {started_.data() + acts.of(rank).first, started_.data() + ends_of_started_[rank]};
  }

  // Null unless the act is on a lane with a fixed order.
  const Lane* ordered_lane_of(ActId act) const;
  // The moment at which the act before this one on an ordered lane gives the lane up, or none.
  Moment lane_release_before(ActId act) const { return lane_releases_[act]; }

  // Calls `visit(Moment)` for all that this moment must directly follow on its own rank. Taking turns is not
  // among them, because it could have gone the other way.
  template <class Visit>
  void for_each_local_cause(Moment moment, const Visit& visit) const {
    const ActId act = act_of(moment);
    if (phase_of(moment) == Phase::finish) {
      visit(start_of(act));
      return;
    }
    if (acts[act].number > 0) visit(finish_of(ActId{index(act) - 1}));
    if (lane_releases_[act] != none<Moment>) visit(lane_releases_[act]);
    for_each_token(prepared, acts[act], [&](Moment cause, const Dependency&) { visit(cause); });
  }

  // The same without what only a transient wait makes it follow.
  template <class Visit>
  void for_each_lasting_cause(Moment moment, const Visit& visit) const {
    if (phase_of(moment) == Phase::finish || !is_transient(acts.task(act_of(moment))))
      return for_each_local_cause(moment, visit);
    if (const Moment release = lane_releases_[act_of(moment)]; release != none<Moment>) visit(release);
  }
  bool is_trusted(ActId act) const { return plan.ranks[acts[act].rank].is_trusted(acts[act].task); }

  const PreparedPlan& prepared;
  const Plan& plan;
  const Acts& acts;
  const Pairing& pairing;
  const Joins& joins;
  const Run& run;

 private:
  void index_run();
  void find_lane_releases();

  Table<Moment, std::uint32_t> positions_;
  Table<ActId, Moment> lane_releases_;
  std::vector<ActId> started_;
  Table<Rank, std::size_t> ends_of_started_;
};

}  // namespace rehearse::detail
