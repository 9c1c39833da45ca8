#include "runtime/pairing.h"

#include <algorithm>

#include "base/hash.h"
#include "base/hash_index.h"
#include "base/parallel.h"

namespace rehearse::detail {
namespace {

// Numbers links in the order in which they first come.
struct LinkTable {
  Table<LinkId, LinkKey> keys;
  HashIndex<LinkId> ids;

  LinkId id_of(const LinkKey& key) {
    const std::uint64_t hash = mix(index(key.channel), std::uint64_t{index(key.from)} << 32U | index(key.to));
    const LinkId id =
        ids.find_or_add(hash, id_at<LinkId>(keys.size()), [&](LinkId other) { return keys[other] == key; });
    return keys.has(id) ? id : keys.add(key);
  }
};

// Ranks come one after another, so a link needs only the positions of the current one.
struct LinkCounts {
  std::uint32_t meetings = 0;
  Rank current = none<Rank>;
  std::uint32_t receives = 0;
  std::uint32_t other_calls = 0;

  std::uint32_t next_position(Rank rank, bool is_receive) {
    if (std::exchange(current, rank) != rank) receives = other_calls = 0;
    const std::uint32_t position = is_receive ? receives++ : other_calls++;
    meetings = std::max(meetings, position + 1);
    return position;
  }
};

LinkKey link_of_receive(const Message& message, Rank rank, PartyId party, std::span<const Match> matches) {
  const auto match = std::ranges::lower_bound(matches, party, {}, &Match::receive);
  if (match == matches.end() || match->receive != party) return {message.channel, message.peer, rank};
  ENSURE(message.rules.is_wildcard);
  return {match->channel, match->source, rank};
}

std::uint32_t party_count(const Task& task) {
  if (const auto* exchange = std::get_if<Exchange>(&task.work)) return exchange->messages.count;
  return task.is_call() ? 1 : 0;
}

}  // namespace

// The calls of some consecutive ranks, with link ids of their own.
struct Pairing::Calls {
  LinkTable links;
  Table<LinkId, LinkCounts> counts;
  std::size_t first_party = 0;
  std::vector<LinkId> link_of_party;
};

Pairing::Pairing(const Plan& plan, const Acts& acts, std::span<const Match> matches)
    : plan_(&plan), acts_(&acts) {
  ENSURE(std::ranges::is_sorted(matches, {}, &Match::receive));
  first_party_.reserve(acts.size() + 1);
  std::uint32_t count = 0;
  for (const RankPlan& rank : plan.ranks) {
    for (const Task& task : rank.tasks) {
      for (std::uint32_t left = task.acts * plan.steps; left > 0; --left)
        first_party_.push_back(std::exchange(count, count + party_count(task)));
    }
  }
  first_party_.push_back(count);
  parties_.items.resize(count);
  std::vector<Calls> stretches = collect_in_stretches(plan.ranks.ids(), count, [&](IdRange<Rank> ranks) {
    std::vector<Calls> calls;
    calls.push_back(calls_of(ranks, matches));
    return calls;
  });
  pair_by_position(stretches);
  members_ = {links_.size(), [&](const auto& add) {
                for (const PartyId party : parties()) add(meeting_of(party), party);
              }};
}

// Leaves each party's position on its link in place of its meeting.
[[gnu::flatten]] Pairing::Calls Pairing::calls_of(IdRange<Rank> ranks, std::span<const Match> matches) {
  Calls calls;
  if (ranks.size() == 0) return calls;
  calls.first_party = first_party_[acts_->of(id_at<Rank>(ranks.first)).first];
  calls.link_of_party.resize(first_party_[acts_->of(id_at<Rank>(ranks.last - 1)).last] - calls.first_party);
  for (const Rank rank : ranks) {
    const auto place = [&](std::size_t party, ActId act, const LinkKey& key, bool is_receive) {
      const LinkId link = calls.link_of_party[party - calls.first_party] = calls.links.id_of(key);
      if (!calls.counts.has(link)) calls.counts.add({});
      parties_.items[party] = {act, MeetingId{calls.counts[link].next_position(rank, is_receive)}};
    };
    const RankPlan& own = plan_->ranks[rank];
    acts_->in_lane_order(rank, [&](ActId act) {
      const Work& work = own.tasks[(*acts_)[act].task].work;
      std::size_t party = first_party_[index(act)];
      if (const auto* collective = std::get_if<Collective>(&work))
        place(party, act, {collective->channel}, false);
      const auto* exchange = std::get_if<Exchange>(&work);
      if (!exchange) return;
      for (const Message& message : own.messages_of(*exchange)) {
        const bool sends = message.direction == Direction::send;
        const LinkKey key = sends ? LinkKey{message.channel, rank, message.peer}
                                  : link_of_receive(message, rank, id_at<PartyId>(party), matches);
        place(party++, act, key, !sends);
      }
    });
  }
  return calls;
}

void Pairing::pair_by_position(std::span<Calls> stretches) {
  LinkTable links;
  Table<LinkId, std::uint32_t> meetings;
  std::vector<Table<LinkId, LinkId>> common_ids(stretches.size());
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    for (const LinkId own : stretches[i].counts.ids()) {
      const LinkId link = links.id_of(stretches[i].links.keys[own]);
      if (!meetings.has(link)) meetings.add(0);
      meetings[link] = std::max(meetings[link], stretches[i].counts[own].meetings);
      common_ids[i].add(link);
    }
  }
  Table<LinkId, std::size_t> first_meetings;
  for (const LinkId link : meetings.ids()) {
    const LinkKey& key = links.keys[link];
    first_meetings.add(links_.size());
    links_.items.insert(links_.end(), meetings[link], link);
    quorums_.add(
        key.from != none<Rank> ? 2 : static_cast<std::uint32_t>(plan_->group_of(key.channel).members.size()));
  }
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    std::size_t party = stretches[i].first_party;
    for (const LinkId own : stretches[i].link_of_party) {
      MeetingId& meeting = parties_.items[party++].meeting;
      meeting = id_at<MeetingId>(first_meetings[common_ids[i][own]] + index(meeting));
    }
  }
  link_ends_ = std::move(links.keys);
}

SiteId Pairing::site_of(PartyId party) const {
  const Message* message = message_of(party);
  return message ? message->site : acts_->task(act_of(party)).site;
}

Rank Pairing::peer_of(PartyId party) const {
  const LinkKey& link = link_ends_[link_of(meeting_of(party))];
  ENSURE(link.from != none<Rank>);
  return link.from == rank_of(party) ? link.to : link.from;
}

BufferId Pairing::buffer_given_by(PartyId party) const {
  const Message* message = message_of(party);
  if (!message) return collective_of(party)->input;
  return message->direction == Direction::send ? message->buffer : none<BufferId>;
}

BufferId Pairing::buffer_taken_by(PartyId party) const {
  const Message* message = message_of(party);
  if (!message) return collective_of(party)->output;
  return message->direction == Direction::receive ? message->buffer : none<BufferId>;
}

std::vector<Rank> Pairing::absent_from(MeetingId meeting) const {
  if (is_complete(meeting)) return {};
  auto present = members_of(meeting);
  if (message_of(present[0])) return {peer_of(present[0])};
  std::vector<Rank> absent;
  for (const Rank rank : plan_->group_of(channel_of(present[0])).members.ascending()) {
    if (!present.empty() && rank_of(present[0]) == rank) {
      present = present.subspan(1);
    } else {
      absent.push_back(rank);
    }
  }
  return absent;
}

SendMode Pairing::send_mode_of(PartyId party) const {
  if (plan_->backend_of(channel_of(party)) != Backend::mpi) return SendMode::standard;
  const Message* message = message_of(party);
  if (message && message->direction == Direction::receive)
    message = partner_of(party) == none<PartyId> ? nullptr : message_of(partner_of(party));
  return message ? message->rules.mode : SendMode::standard;
}

PartyId Pairing::partner_of(PartyId party) const {
  const auto members = members_of(meeting_of(party));
  return members.size() < 2 ? none<PartyId> : members[members[0] == party ? 1 : 0];
}

}  // namespace rehearse::detail
