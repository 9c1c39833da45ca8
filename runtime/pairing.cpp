#include "runtime/pairing.h"

#include <algorithm>

#include "base/parallel.h"

namespace rehearse::detail {
namespace {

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
  acts_of_.items.resize(count);
  meetings_ = Meetings(collect_in_stretches(plan.ranks.ids(), count, [&](IdRange<Rank> ranks) {
    std::vector<Meetings::Stretch> calls;
    if (ranks.size() > 0) calls.push_back(calls_of(ranks, matches));
    return calls;
  }));
  for (const LinkKey& key : meetings_.keys())
    quorums_.add(
        key.from != none<Rank> ? 2 : static_cast<std::uint32_t>(plan.group_of(key.channel).members.size()));
}

[[gnu::flatten]] Meetings::Stretch Pairing::calls_of(IdRange<Rank> ranks, std::span<const Match> matches) {
  Meetings::Stretch calls({first_party_[acts_->of(id_at<Rank>(ranks.first)).first],
                           first_party_[acts_->of(id_at<Rank>(ranks.last - 1)).last]});
  for (const Rank rank : ranks) {
    const auto place = [&](std::size_t party, ActId act, const LinkKey& key, bool is_receive) {
      acts_of_.items[party] = act;
      calls.add(id_at<PartyId>(party), key, rank, is_receive);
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

SiteId Pairing::site_of(PartyId party) const {
  const Message* message = message_of(party);
  return message ? message->site : acts_->task(act_of(party)).site;
}

Rank Pairing::peer_of(PartyId party) const {
  const LinkKey& link = meetings_.keys()[link_of(meeting_of(party))];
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
