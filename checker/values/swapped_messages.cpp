#include "checker/values/swapped_messages.h"

#include <fmt/core.h>

#include "checker/words.h"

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
      return Swap{receive, wanted, Words::meaning(history.plan, *expected),
                  Words::meaning(history.plan, *got)};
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

Finding explain(const History& history, const Swap& swap) {
  const Pairing& pairing = history.pairing;
  const Words words(history.prepared);
  const PartyId sent = pairing.partner_of(swap.receive);
  const Rank from = pairing.rank_of(sent);
  const Rank to = pairing.rank_of(swap.receive);
  const auto journey = [&](PartyId send) {
    const PartyId receive = pairing.partner_of(send);
    return fmt::format("message {} is {}, which {}", position_on_link(pairing, send), words.mention(send),
                       receive == none<PartyId> ? "nothing receives" : "lands in " + words.mention(receive));
  };
  Finding finding{
      .kind = Kind::wrong_value,
      .message = fmt::format("{} gets the wrong message", words.mention(swap.receive)),
      .labels = {words.label(swap.receive, fmt::format("expects {}", swap.expected)),
                 words.label(sent, fmt::format("fills it with {}", swap.got))},
      .reasons = {fmt::format("messages from rank {} to rank {} pair by position alone", index(from),
                              index(to)),
                  journey(sent)},
      .help = fmt::format("post rank {}'s receives in the order of rank {}'s sends", index(to), index(from)),
      .ranks = {from, to},
      .culprits = {from, to}};
  if (swap.wanted == none<PartyId>) return finding;
  finding.message = fmt::format("two messages from rank {} to rank {} are swapped", index(from), index(to));
  if (words.is_labelled(pairing.site_of(sent)))
    finding.message += fmt::format(": {} and {}", words.name(sent), words.name(swap.wanted));
  finding.labels.push_back(words.label(swap.wanted, "sends what it expects"));
  finding.reasons.push_back(journey(swap.wanted));
  return finding;
}

}  // namespace rehearse::detail
