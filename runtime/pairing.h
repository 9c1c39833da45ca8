#pragma once

#include <cstdint>
#include <span>

#include "runtime/acts.h"
#include "runtime/meetings.h"

namespace rehearse::detail {

// Makes a wildcard receive take its message from another rank, or with another tag, than it was seen to.
struct Match {
  PartyId receive;
  Rank source;
  ChannelId channel;
};

// Who pairs with whom. Calls pair by position, and each rank makes its calls on a link in a fixed order. So
// once each wildcard receive has a source and a tag, no timing can change this.
class Pairing {
 public:
  // `matches` ascend by receive. The parties' ids do not depend on them, so a search can take them from one
  // pairing and make the next.
  Pairing(const Plan& plan, const Acts& acts, std::span<const Match> matches = {});

  const Plan& plan() const { return *plan_; }

  IdRange<PartyId> parties() const { return acts_of_.ids(); }
  IdRange<PartyId> parties_of(ActId act) const {
    return {first_party_[index(act)], first_party_[index(act) + 1]};
  }
  ActId act_of(PartyId party) const { return acts_of_[party]; }
  Rank rank_of(PartyId party) const { return (*acts_)[act_of(party)].rank; }
  // Exactly one of these two is not null.
  const Message* message_of(PartyId party) const {
    const ActId act = act_of(party);
    const auto* exchange = std::get_if<Exchange>(&acts_->task(act).work);
    if (!exchange) return nullptr;
    return &plan_->ranks[rank_of(party)].messages_of(*exchange)[index(party) - first_party_[index(act)]];
  }
  const Collective* collective_of(PartyId party) const {
    return std::get_if<Collective>(&acts_->task(act_of(party)).work);
  }
  SiteId site_of(PartyId party) const;
  ChannelId channel_of(PartyId party) const { return meetings_.keys()[link_of(meeting_of(party))].channel; }
  // The rank at the other end of a message.
  Rank peer_of(PartyId party) const;
  // What the party reads for its meeting, and what it writes from it. Either may be none.
  BufferId buffer_given_by(PartyId party) const;
  BufferId buffer_taken_by(PartyId party) const;

  // A link's meetings have ascending ids.
  IdRange<MeetingId> meetings() const { return meetings_.ids(); }
  MeetingId meeting_of(PartyId party) const { return meetings_.meeting_of(party); }
  LinkId link_of(MeetingId meeting) const { return meetings_.link_of(meeting); }
  // In the order of their ranks, whatever that of their group.
  std::span<const PartyId> members_of(MeetingId meeting) const { return meetings_.members_of(meeting); }
  // False if some rank never makes its call.
  bool is_complete(MeetingId meeting) const {
    return members_of(meeting).size() == quorums_[link_of(meeting)];
  }
  std::vector<Rank> absent_from(MeetingId meeting) const;
  // The other end of a message, or none.
  PartyId partner_of(PartyId party) const;
  // That of the send, for both ends of a message. Standard for a collective, and for a receive without a
  // send.
  SendMode send_mode_of(PartyId party) const;

 private:
  Meetings::Stretch calls_of(IdRange<Rank> ranks, std::span<const Match> matches);

  const Plan* plan_;
  const Acts* acts_;
  Table<PartyId, ActId> acts_of_;
  std::vector<std::uint32_t> first_party_;
  Meetings meetings_;
  Table<LinkId, std::uint32_t> quorums_;  // How many parties each of its meetings should have.
};

}  // namespace rehearse::detail
