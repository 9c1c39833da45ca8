#include "checker/properties/mismatch.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/parallel.h"
#include "base/text.h"
#include "checker/words.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail {
namespace {

// All on which the parties of a meeting must agree.
struct Signature {
  std::optional<Pattern> pattern;
  Rank root = none<Rank>;
  std::int64_t count = 0;
  std::optional<DType> dtype;
  Reduction reduction = Reduction::sum;
  bool is_nonblocking = false;

  auto operator<=>(const Signature&) const = default;
};

// A receive that accepts less carries only what its send has.
std::int64_t count_carried_by(const PreparedPlan& prepared, PartyId party, std::int64_t room) {
  const Pairing& pairing = prepared.pairing;
  const Message* message = pairing.message_of(party);
  const PartyId send = message && message->rules.accepts_less ? pairing.partner_of(party) : none<PartyId>;
  if (send == none<PartyId> || pairing.buffer_given_by(send) == none<BufferId>) return room;
  return std::min(room, prepared.plan.type_of(pairing.rank_of(send), pairing.buffer_given_by(send)).count());
}

Signature signature_of(const PreparedPlan& prepared, PartyId party, bool compares_counts) {
  Signature signature;
  const Collective* collective = prepared.pairing.collective_of(party);
  if (collective)
    signature = {.pattern = collective->pattern,
                 .root = collective->root,
                 .reduction = collective->reduction,
                 .is_nonblocking = collective->is_nonblocking};
  const BufferId buffer =
      collective ? common_buffer(*collective) : prepared.pairing.message_of(party)->buffer;
  if (buffer != none<BufferId>) {
    const TensorType& type = prepared.plan.type_of(prepared.pairing.rank_of(party), buffer);
    signature.count = compares_counts ? count_carried_by(prepared, party, type.count()) : -1;
    signature.dtype = type.dtype;
  }
  return signature;
}

std::string signature_text(const Signature& signature) {
  std::string text = signature.dtype ? std::string(name_of(*signature.dtype)) : "no data";
  if (signature.dtype && signature.count >= 0) text = fmt::format("{} x {}", signature.count, text);
  if (signature.reduction != Reduction::sum) text += fmt::format(" with op {}", name_of(signature.reduction));
  if (signature.pattern)
    text = fmt::format("{}{} of {}", signature.is_nonblocking ? "non-blocking " : "",
                       name_of(*signature.pattern), text);
  return signature.root == none<Rank> ? text : fmt::format("{} with root {}", text, index(signature.root));
}

std::string_view difference(const Signature& a, const Signature& b) {
  return a.pattern != b.pattern                 ? "operation"
         : a.count != b.count                   ? "count"
         : a.dtype != b.dtype                   ? "dtype"
         : a.root != b.root                     ? "root"
         : a.is_nonblocking != b.is_nonblocking ? "whether they block"
                                                : "reduce op";
}

// Where some member splits an all-to-all unevenly, counts must agree only pair by pair.
bool is_uneven(const History& history, MeetingId meeting) {
  return std::ranges::any_of(history.pairing.members_of(meeting), [&](PartyId party) {
    const Collective* collective = history.pairing.collective_of(party);
    return collective && collective->splits.count > 0 && history.started(party);
  });
}

bool started_parties_agree(const History& history, MeetingId meeting) {
  std::optional<Signature> first;
  const bool compares_counts = !is_uneven(history, meeting);
  return std::ranges::all_of(history.pairing.members_of(meeting), [&](PartyId party) {
    if (!history.started(party)) return true;
    const Signature signature = signature_of(history.prepared, party, compares_counts);
    if (!first) first = signature;
    return signature == *first;
  });
}

// The started parties that make the same call.
struct Camp {
  Signature signature;
  PartyId first;
  std::vector<Rank> ranks;
};

// The smallest first.
std::vector<Camp> camps_of(const History& history, MeetingId meeting) {
  std::map<Signature, std::size_t> positions;
  std::vector<Camp> camps;
  const bool compares_counts = !is_uneven(history, meeting);
  for (const PartyId party : history.pairing.members_of(meeting)) {
    if (!history.started(party)) continue;
    const auto [entry, is_new] =
        positions.try_emplace(signature_of(history.prepared, party, compares_counts), camps.size());
    if (is_new) camps.push_back({entry->first, party, {}});
    camps[entry->second].ranks.push_back(history.pairing.rank_of(party));
  }
  std::ranges::stable_sort(camps, {}, [](const Camp& camp) { return camp.ranks.size(); });
  return camps;
}

Finding disagreement(const History& history, MeetingId meeting) {
  const Words words(history.prepared);
  const std::vector<Camp> camps = camps_of(history, meeting);
  const bool is_collective = camps[0].signature.pattern.has_value();
  Finding finding{.kind = Kind::mismatch};
  finding.message =
      fmt::format("{} pairs with {}, but they differ in {}", words.mention(camps[0].first),
                  words.mention(camps.back().first), difference(camps[0].signature, camps.back().signature));
  const bool has_majority = camps.back().ranks.size() > camps[camps.size() - 2].ranks.size();
  for (const Camp& camp : camps) {
    finding.labels.push_back(words.label(
        camp.first, fmt::format("{}: {}", ranks_text(camp.ranks), signature_text(camp.signature))));
    finding.ranks.insert(finding.ranks.end(), camp.ranks.begin(), camp.ranks.end());
    if (!has_majority || &camp != &camps.back()) finding.culprits = finding.ranks;
  }
  finding.reasons = {is_collective
                         ? "the members' collectives in a group pair by position, whatever they are"
                         : "the k-th send to a rank pairs with that rank's k-th receive, whatever it is"};
  finding.help =
      "make the two calls agree, or look above them for a call that one rank skips or makes out of turn";
  return finding;
}

std::optional<Finding> unequal_splits(const History& history, MeetingId meeting) {
  if (!is_uneven(history, meeting)) return std::nullopt;
  std::vector<PartyId> started;
  std::ranges::copy_if(history.pairing.members_of(meeting), std::back_inserter(started),
                       [&](PartyId party) { return history.started(party); });
  const std::optional<Shortfall> shortfall = find_shortfall(history.plan, history.pairing, started);
  if (!shortfall) return std::nullopt;
  const Words words(history.prepared);
  const Rank giver = history.pairing.rank_of(shortfall->giver);
  const Rank taker = history.pairing.rank_of(shortfall->taker);
  return Finding{.kind = Kind::mismatch,
                 .message = words.mention(shortfall->giver) +
                            (giver == taker ? " has splits that differ on its own share"
                                            : fmt::format(" pairs with {}, but their splits differ",
                                                          words.mention(shortfall->taker))),
                 .labels = {words.label(shortfall->giver,
                                        fmt::format("rank {} gives {} to rank {}", index(giver),
                                                    counted(shortfall->given, "element"), index(taker))),
                            words.label(shortfall->taker,
                                        fmt::format("rank {} expects {} from rank {}", index(taker),
                                                    counted(shortfall->taken, "element"), index(giver)))},
                 .help = "exchange the split sizes first, in an even all-to-all",
                 .ranks = {giver, taker},
                 .culprits = {giver, taker}};
}

Finding never_received(const History& history, PartyId party) {
  const Words words(history.prepared);
  const std::vector<Rank> absent = history.pairing.absent_from(history.pairing.meeting_of(party));
  Finding finding{.kind = Kind::mismatch,
                  .message = fmt::format("{} is never received", words.mention(party)),
                  .labels = {words.label(party, "its data is buffered and stays there")},
                  .reasons = {fmt::format("it has no partner on {}", ranks_text(absent))},
                  .notes = {"a later step's call would take this data for its own"},
                  .ranks = absent,
                  .culprits = absent};
  finding.ranks.push_back(history.pairing.rank_of(party));
  return finding;
}

// A party that left a meeting to which some rank never comes.
std::optional<PartyId> lone_leaver(const History& history, MeetingId meeting) {
  if (history.pairing.is_complete(meeting)) return std::nullopt;
  for (const PartyId party : history.pairing.members_of(meeting)) {
    if (history.happened(finish_of(history.pairing.act_of(party)))) return party;
  }
  return std::nullopt;
}

// Of the message's buffer, or none for a signal.
TypeId type_carried_by(const PreparedPlan& prepared, PartyId party) {
  const BufferId buffer = prepared.pairing.message_of(party)->buffer;
  return buffer == none<BufferId> ? none<TypeId>
                                  : prepared.plan.ranks[prepared.pairing.rank_of(party)].buffers[buffer].type;
}

bool has_like_parties(const PreparedPlan& prepared, MeetingId meeting) {
  const auto members = prepared.pairing.members_of(meeting);
  if (!prepared.pairing.collective_of(members[0]))
    return type_carried_by(prepared, members[0]) == type_carried_by(prepared, members[1]);
  const Signature first = signature_of(prepared, members[0], true);
  return std::ranges::all_of(members, [&](PartyId party) {
    return prepared.pairing.collective_of(party)->splits.count == 0 &&
           signature_of(prepared, party, true) == first;
  });
}

}  // namespace

std::vector<MeetingId> meetings_that_may_mismatch(const PreparedPlan& prepared) {
  const Pairing& pairing = prepared.pairing;
  return collect_in_stretches(pairing.meetings(), pairing.parties().size(), [&](IdRange<MeetingId> meetings) {
    std::vector<MeetingId> suspects;
    for (const MeetingId meeting : meetings) {
      if (pairing.is_complete(meeting) && has_like_parties(prepared, meeting)) continue;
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
    if (!started_parties_agree(history, meeting)) {
      taint.links[link] = meeting;
      found.push_back({disagreement(history, meeting)});
    } else if (std::optional<Finding> finding = unequal_splits(history, meeting)) {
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
