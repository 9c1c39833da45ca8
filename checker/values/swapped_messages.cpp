#include "checker/values/swapped_messages.h"

#include "checker/describer.h"

namespace rehearse::detail {
namespace {

// Null for a collective or a signal.
const Buffer* buffer_of(const History& history, PartyId party) {
  const Message* message = history.pairing.message_of(party);
  if (!message || message->buffer == none<BufferId>) return nullptr;
  return &history.plan.ranks[history.pairing.rank_of(party)].buffers[message->buffer];
}

bool mean_the_same(const Buffer& a, const Buffer& b) {
  return a.meaning == b.meaning && a.microbatch == b.microbatch;
}

// Counted from 1.
std::size_t position_on_link(const Pairing& pairing, PartyId party) {
  const MeetingId own = pairing.meeting_of(party);
  std::size_t position = 0;
  for (const MeetingId meeting : IdRange<MeetingId>{0, index(own) + std::size_t{1}}) {
    position += pairing.link_of(meeting) == pairing.link_of(own) ? 1 : 0;
  }
  return position;
}

}  // namespace

std::optional<Swap> swap_by_meaning(const History& history) {
  const Pairing& pairing = history.pairing;
  for (const MeetingId meeting : pairing.meetings()) {
    for (const PartyId receive : pairing.members_of(meeting)) {
      const Buffer* expected = buffer_of(history, receive);
      if (!expected || expected->meaning == none<NameId> ||
          pairing.buffer_taken_by(receive) == none<BufferId> ||
          !history.happened(finish_of(pairing.act_of(receive)))) {
        continue;
      }
      const Buffer* got = buffer_of(history, pairing.partner_of(receive));
      if (!got || got->meaning == none<NameId> || mean_the_same(*expected, *got)) continue;
      const PartyId wanted = find_send(history, receive, [&](PartyId send) {
        return mean_the_same(*buffer_of(history, send), *expected);
      });
      const Describer describe(history.prepared);
      return Swap{receive, wanted, describe.meaning(*expected), describe.meaning(*got)};
    }
  }
  return std::nullopt;
}

PartyId find_send(const History& history, PartyId receive, const std::function<bool(PartyId)>& is_wanted) {
  const Pairing& pairing = history.pairing;
  const LinkId link = pairing.link_of(pairing.meeting_of(receive));
  for (const ActId act : history.acts.of(pairing.message_of(receive)->peer)) {
    for (const PartyId send : pairing.parties_of(act)) {
      const bool is_on_link = pairing.link_of(pairing.meeting_of(send)) == link;
      if (is_on_link && pairing.buffer_given_by(send) != none<BufferId> && is_wanted(send)) return send;
    }
  }
  return none<PartyId>;
}

causes::WrongMessage cause_of(const History& history, const Swap& swap) {
  const Pairing& pairing = history.pairing;
  const Describer describe(history.prepared);
  const auto journey_of = [&](PartyId send) {
    causes::WrongMessage::Journey journey{position_on_link(pairing, send), describe.mention(send)};
    if (const PartyId receive = pairing.partner_of(send); receive != none<PartyId>)
      journey.receive = describe.mention(receive);
    return journey;
  };
  causes::WrongMessage cause{swap.expected, swap.got, journey_of(pairing.partner_of(swap.receive))};
  if (swap.wanted != none<PartyId>) cause.wanted = journey_of(swap.wanted);
  return cause;
}

}  // namespace rehearse::detail
