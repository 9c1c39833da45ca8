#include "checker/costs/exposure.h"

#include <algorithm>

#include "sim/timing/periods.h"

namespace rehearse::detail {

std::vector<double> exposed_communication(const PreparedPlan& prepared, const Table<Moment, double>& times) {
  const Pairing& pairing = prepared.pairing;
  Table<MeetingId, double> begins(pairing.meetings().size());
  for (const PartyId party : pairing.parties()) {
    double& begin = begins[pairing.meeting_of(party)];
    begin = std::max(begin, times[start_of(pairing.act_of(party))]);
  }
  std::vector<double> exposed;
  for (const Rank rank : prepared.plan.ranks.ids()) {
    std::vector<Period> busy;
    for (const ActId act : prepared.acts.of(rank)) {
      if (std::holds_alternative<Compute>(prepared.acts.task(act).work))
        busy.emplace_back(times[start_of(act)], times[finish_of(act)]);
    }
    const double in_kernels = time_covered(busy);
    for (const ActId act : prepared.acts.of(rank)) {
      for (const PartyId party : pairing.parties_of(act)) {
        const Period transfer{begins[pairing.meeting_of(party)], times[finish_of(act)]};
        if (transfer.first < transfer.second) busy.push_back(transfer);
      }
    }
    exposed.push_back(std::max(0.0, time_covered(busy) - in_kernels));
  }
  return exposed;
}

}  // namespace rehearse::detail
