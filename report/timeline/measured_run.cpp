#include "report/timeline/measured_run.h"

#include <algorithm>

#include "sim/timing/by_time.h"

namespace rehearse::detail {

TimedRun time_as_measured(const PreparedPlan& prepared, const Joins& joins, const Journals& journals,
                          const Table<Rank, std::vector<std::uint64_t>>& nanoseconds) {
  TimedRun timed{.run = replay(prepared, joins, journals),
                 .times = Table<Moment, double>(2 * prepared.acts.size()),
                 .follows_a_record = true};
  Table<Rank, std::size_t> taken(journals.size());
  Table<Rank, double> clocks(journals.size());
  Table<JoinId, double> openings(joins.ids().size());
  for (const Moment moment : timed.run.order) {
    const ActId act = act_of(moment);
    const Rank rank = prepared.acts[act].rank;
    const bool finishes = phase_of(moment) == Phase::finish;
    double& now = clocks[rank];
    now = std::max(now, static_cast<double>(nanoseconds[rank][taken[rank]++]) / 1e9);
    for (const PartyId party : prepared.pairing.parties_of(act)) {
      double& opening = openings[joins.join_of(party)];
      if (!finishes && joins.is_awaited(party)) opening = std::max(opening, now);
      if (finishes && joins.waits(party)) now = std::max(now, opening);
    }
    timed.times[moment] = now;
    timed.makespan = std::max(timed.makespan, now);
  }
  sort_by_time(timed.run.order, timed.times);
  return timed;
}

}  // namespace rehearse::detail
