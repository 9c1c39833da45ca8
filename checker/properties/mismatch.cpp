#include "checker/properties/mismatch.h"

#include <algorithm>
#include <optional>

#include "base/parallel.h"
#include "checker/describer.h"
#include "checker/order/waits.h"
#include "checker/properties/divergence.h"
#include "checker/properties/paired_calls.h"
#include "plan/causes/cause.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail {
namespace {

// Of the buffer that all parties have, or none for a signal or a barrier.
TypeId type_carried_by(const PreparedPlan& prepared, PartyId party) {
  const Collective* collective = prepared.pairing.collective_of(party);
  const BufferId buffer =
      collective ? common_buffer(*collective) : prepared.pairing.message_of(party)->buffer;
  return buffer == none<BufferId> ? none<TypeId>
                                  : prepared.plan.ranks[prepared.pairing.rank_of(party)].buffers[buffer].type;
}

// A receive that accepts less carries only what its send has.
std::int64_t count_carried_by(const PreparedPlan& prepared, PartyId party, std::int64_t room) {
  const Pairing& pairing = prepared.pairing;
  const Message* message = pairing.message_of(party);
  const PartyId send = message && message->rules.accepts_less ? pairing.partner_of(party) : none<PartyId>;
  if (send == none<PartyId> || pairing.buffer_given_by(send) == none<BufferId>) return room;
  return std::min(room, prepared.plan.type_of(pairing.rank_of(send), pairing.buffer_given_by(send)).count());
}

CallSignature signature_of(const PreparedPlan& prepared, PartyId party, bool compares_counts) {
  CallSignature signature{.count = 0};
  if (const Collective* collective = prepared.pairing.collective_of(party)) {
    signature.operation = name_of(collective->pattern);
    signature.root = collective->root;
    signature.reduction = collective->reduction;
    signature.is_nonblocking = collective->is_nonblocking;
  }
  if (const TypeId id = type_carried_by(prepared, party); id != none<TypeId>) {
    const TensorType& type = prepared.plan.types[id];
    signature.count =
        compares_counts ? std::optional(count_carried_by(prepared, party, type.count())) : std::nullopt;
    signature.dtype = name_of(type.dtype);
  }
  return signature;
}

// Where some member splits an all-to-all unevenly, counts must agree only pair by pair.
bool is_uneven(const History& history, MeetingId meeting) {
  return std::ranges::any_of(history.pairing.members_of(meeting), [&](PartyId party) {
    const Collective* collective = history.pairing.collective_of(party);
    return collective && collective->splits.count > 0 && history.started(party);
  });
}

std::vector<PartyId> started_members(const History& history, MeetingId meeting) {
  std::vector<PartyId> started;
  std::ranges::copy_if(history.pairing.members_of(meeting), std::back_inserter(started), [&](PartyId party) {
    return history.started(party) && history.is_trusted(history.pairing.act_of(party));
  });
  return started;
}

std::optional<Finding> disagreement(const History& history, MeetingId meeting) {
  const Describer describe(history.prepared);
  const std::vector<PartyId> started = started_members(history, meeting);
  const bool has_splits = is_uneven(history, meeting);
  std::vector<PairedCall> calls;
  calls.reserve(started.size());
  for (const PartyId party : started)
    calls.push_back({history.pairing.rank_of(party), signature_of(history.prepared, party, !has_splits)});
  std::optional<Finding> finding =
      disagreement_among(calls, [&](std::size_t call) { return describe.mention(started[call]); });
  if (finding) {
    const auto& camps = cause_if<causes::DifferingCalls>(*finding)->camps;
    const auto odd = std::ranges::find(calls, camps.front().ranks[0], &PairedCall::rank) - calls.begin();
    lead_with_divergence(history.prepared, started[static_cast<std::size_t>(odd)], camps.back().ranks[0],
                         *finding);
  }
  if (finding || !has_splits) return finding;

  const std::optional<Shortfall> shortfall = find_shortfall(history.plan, history.pairing, started);
  if (!shortfall) return std::nullopt;
  const std::vector ranks{history.pairing.rank_of(shortfall->giver),
                          history.pairing.rank_of(shortfall->taker)};
  return Finding{.kind = Kind::mismatch,
                 .cause = because(causes::UnequalSplits{describe.mention(shortfall->giver),
                                                        describe.mention(shortfall->taker), shortfall->given,
                                                        shortfall->taken}),
                 .ranks = ranks,
                 .culprits = ranks};
}

Finding never_received(const History& history, PartyId party) {
  const std::vector<Rank> absent = surely_absent_from(history, history.pairing.meeting_of(party));
  Finding finding{.kind = Kind::mismatch,
                  .cause = because(causes::NeverReceived{Describer(history.prepared).mention(party), absent}),
                  .ranks = absent,
                  .culprits = absent};
  finding.ranks.push_back(history.pairing.rank_of(party));
  lead_with_divergence(history.prepared, party, absent[0], finding);
  return finding;
}

// A party that left a meeting to which some rank never comes.
std::optional<PartyId> lone_leaver(const History& history, MeetingId meeting) {
  if (history.pairing.is_complete(meeting)) return std::nullopt;
  for (const PartyId party : history.pairing.members_of(meeting)) {
    if (!history.happened(finish_of(history.pairing.act_of(party)))) continue;
    const bool is_sure =
        history.is_trusted(history.pairing.act_of(party)) && !absent_without_gap(history, meeting).empty();
    return is_sure ? std::optional(party) : std::nullopt;
  }
  return std::nullopt;
}

// What the quick comparison needs of a party.
struct Load {
  TypeId type;
  bool is_message;
};

// Parties lie in the order of the plan, whereas a pass over the meetings would jump about in it.
[[gnu::flatten]] void note_loads(const PreparedPlan& prepared, IdRange<PartyId> parties,
                                 Table<PartyId, Load>& loads) {
  for (const PartyId party : parties)
    loads[party] = {type_carried_by(prepared, party), prepared.pairing.collective_of(party) == nullptr};
}

bool has_like_parties(const PreparedPlan& prepared, const Table<PartyId, Load>& loads, MeetingId meeting) {
  const auto members = prepared.pairing.members_of(meeting);
  const TypeId type = loads[members[0]].type;
  if (loads[members[0]].is_message) return type == loads[members[1]].type;
  const Collective* first = prepared.pairing.collective_of(members[0]);
  return std::ranges::all_of(members, [&](PartyId party) {
    const Collective& own = *prepared.pairing.collective_of(party);
    if (own.splits.count > 0) return false;
    // Nearly all are the very same call, which is quicker to see.
    const bool is_same = own.pattern == first->pattern && own.root == first->root &&
                         own.reduction == first->reduction && own.is_nonblocking == first->is_nonblocking &&
                         loads[party].type == type;
    return is_same ||
           !difference_between(signature_of(prepared, members[0], true), signature_of(prepared, party, true));
  });
}

}  // namespace

std::vector<MeetingId> meetings_that_may_mismatch(const PreparedPlan& prepared) {
  const Pairing& pairing = prepared.pairing;
  Table<PartyId, Load> loads(pairing.parties().size());
  in_stretches(loads.ids(), loads.size(),
               [&](IdRange<PartyId> parties) { note_loads(prepared, parties, loads); });
  return collect_in_stretches(pairing.meetings(), pairing.parties().size(), [&](IdRange<MeetingId> meetings) {
    std::vector<MeetingId> suspects;
    for (const MeetingId meeting : meetings) {
      if (pairing.is_complete(meeting) && has_like_parties(prepared, loads, meeting)) continue;
      // Connecting carries nothing that could be left over. The call that follows it shows the fault.
      const ChannelId channel = pairing.channel_of(pairing.members_of(meeting)[0]);
      if (prepared.plan.channels[channel].traffic != Traffic::first_use) suspects.push_back(meeting);
    }
    return suspects;
  });
}

std::vector<Evidence> find_mismatches(const History& history, std::span<const MeetingId> suspects,
                                      Taint& taint) {
  std::vector<Evidence> found;
  std::set<LinkId> with_leftovers;
  for (const MeetingId meeting : suspects) {
    if (taint.covers(history.pairing, meeting)) continue;
    const LinkId link = history.pairing.link_of(meeting);
    if (std::optional<Finding> finding = disagreement(history, meeting)) {
      taint.links[link] = meeting;
      found.push_back({*std::move(finding)});
    } else if (const auto party = lone_leaver(history, meeting);
               party && with_leftovers.insert(link).second) {
      found.push_back({never_received(history, *party)});
    }
  }
  return found;
}

}  // namespace rehearse::detail
