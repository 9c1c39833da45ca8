#pragma once

#include <cstdint>
#include <vector>

#include "runtime/joins.h"

namespace rehearse::detail {

// The modelled transport: which calls may finish, given those that have started.
class Network {
 public:
  Network(const Pairing& pairing, const Joins& joins, std::size_t act_count);

  // Appends the acts whose last closed join this opens, whether or not they have started.
  void start(ActId act, std::vector<ActId>& released);
  // Takes back the last start.
  void revert_start(ActId act);
  bool lets_finish(ActId act) const { return closed_[act] == 0; }

 private:
  const Pairing* pairing_;
  const Joins* joins_;
  Table<JoinId, std::uint32_t> awaited_;  // Parties that have yet to start.
  Table<ActId, std::uint32_t> closed_;    // Parties that wait for a join that is not open.
};

inline void Network::start(ActId act, std::vector<ActId>& released) {
  for (const PartyId party : pairing_->parties_of(act)) {
    const JoinId join = joins_->join_of(party);
    if (!joins_->is_awaited(party) || --awaited_[join] > 0) continue;
    for (const PartyId member : joins_->members_of(join)) {
      const ActId waiter = pairing_->act_of(member);
      if (joins_->waits(member) && --closed_[waiter] == 0) released.push_back(waiter);
    }
  }
}

}  // namespace rehearse::detail
