#include "runtime/network.h"

namespace rehearse::detail {

Network::Network(const Pairing& pairing, const Joins& joins, std::size_t act_count)
    : pairing_(&pairing), joins_(&joins), awaited_(joins.ids().size()), closed_(act_count) {
  for (const JoinId join : joins.ids()) awaited_[join] = joins.can_open(join) ? 0 : 1;
  for (const PartyId party : pairing.parties())
    awaited_[joins.join_of(party)] += joins.is_awaited(party) ? 1 : 0;
  for (const PartyId party : pairing.parties()) {
    if (joins.waits(party) && awaited_[joins.join_of(party)] > 0) ++closed_[pairing.act_of(party)];
  }
}

void Network::revert_start(ActId act) {
  for (const PartyId party : pairing_->parties_of(act)) {
    const JoinId join = joins_->join_of(party);
    if (!joins_->is_awaited(party) || awaited_[join]++ > 0) continue;
    for (const PartyId member : joins_->members_of(join)) {
      if (joins_->waits(member)) ++closed_[pairing_->act_of(member)];
    }
  }
}

}  // namespace rehearse::detail
