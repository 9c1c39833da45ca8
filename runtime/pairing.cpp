#include "runtime/pairing.h"

#include <unordered_map>

#include "base/hash.h"

namespace rehearse::detail {
namespace {

struct LinkKey {
  ChannelId channel;
  Rank from = none<Rank>;
  Rank to = none<Rank>;

  bool operator==(const LinkKey&) const = default;
};

struct LinkHash {
  std::size_t operator()(const LinkKey& key) const {
    return mix(index(key.channel), std::uint64_t{index(key.from)} << 32U | index(key.to));
  }
};

// Ranks are paired one after another, so a link needs only the positions of the current one.
struct Link {
  LinkId id;
  std::vector<MeetingId> meetings;
  Rank current = none<Rank>;
  std::uint32_t receives = 0;
  std::uint32_t other_calls = 0;

  std::uint32_t next_position(Rank rank, bool is_receive) {
    if (std::exchange(current, rank) != rank) receives = other_calls = 0;
    return is_receive ? receives++ : other_calls++;
  }
};

std::uint32_t party_count(const Task& task) {
  if (const auto* exchange = std::get_if<Exchange>(&task.work)) return exchange->messages.count;
  return task.is_call() ? 1 : 0;
}

}  // namespace

Pairing::Pairing(const Plan& plan, const Acts& acts) : plan_(&plan), acts_(&acts) {
  first_party_.reserve(acts.size() + 1);
  for (const ActId act : acts.ids()) {
    first_party_.push_back(static_cast<std::uint32_t>(parties_.size()));
    for (std::uint32_t left = party_count(acts.task(act)); left > 0; --left)
      parties_.add({act, none<MeetingId>});
  }
  first_party_.push_back(static_cast<std::uint32_t>(parties_.size()));
  pair_by_position();
  members_ = {links_.size(), [&](const auto& add) {
                for (const PartyId party : parties()) add(meeting_of(party), party);
              }};
}

void Pairing::pair_by_position() {
  std::unordered_map<LinkKey, Link, LinkHash> links;
  const auto place = [&](PartyId party, Rank rank) {
    const Message* message = message_of(party);
    const bool is_receive = message && message->direction == Direction::receive;
    const LinkKey key = !message     ? LinkKey{channel_of(party)}
                        : is_receive ? LinkKey{message->channel, message->peer, rank}
                                     : LinkKey{message->channel, rank, message->peer};
    Link& link = links.try_emplace(key, Link{id_at<LinkId>(links.size())}).first->second;
    const std::uint32_t position = link.next_position(rank, is_receive);
    if (position == link.meetings.size()) link.meetings.push_back(links_.add(link.id));
    parties_[party].meeting = link.meetings[position];
  };
  for (const Rank rank : plan_->ranks.ids()) {
    acts_->in_lane_order(rank, [&](ActId act) {
      for (const PartyId party : parties_of(act)) place(party, rank);
    });
  }
}

const Message* Pairing::message_of(PartyId party) const {
  const ActId act = act_of(party);
  const auto* exchange = std::get_if<Exchange>(&acts_->task(act).work);
  if (!exchange) return nullptr;
  return &plan_->ranks[rank_of(party)].messages_of(*exchange)[index(party) - first_party_[index(act)]];
}

SiteId Pairing::site_of(PartyId party) const {
  const Message* message = message_of(party);
  return message ? message->site : acts_->task(act_of(party)).site;
}

ChannelId Pairing::channel_of(PartyId party) const {
  const Message* message = message_of(party);
  return message ? message->channel : collective_of(party)->channel;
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

bool Pairing::is_complete(MeetingId meeting) const {
  const auto members = members_of(meeting);
  const Collective* collective = collective_of(members[0]);
  return members.size() == (collective ? plan_->group_of(collective->channel).members.size() : 2);
}

std::vector<Rank> Pairing::absent_from(MeetingId meeting) const {
  if (is_complete(meeting)) return {};
  auto present = members_of(meeting);
  if (const Message* message = message_of(present[0])) return {message->peer};
  std::vector<Rank> absent;
  for (const Rank rank : plan_->group_of(channel_of(present[0])).members) {
    if (!present.empty() && rank_of(present[0]) == rank) {
      present = present.subspan(1);
    } else {
      absent.push_back(rank);
    }
  }
  return absent;
}

PartyId Pairing::partner_of(PartyId party) const {
  const auto members = members_of(meeting_of(party));
  return members.size() < 2 ? none<PartyId> : members[members[0] == party ? 1 : 0];
}

}  // namespace rehearse::detail
