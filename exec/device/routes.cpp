#include "exec/device/routes.h"

#include <algorithm>

#include "runtime/data/agreement.h"
#include "runtime/pairing.h"

namespace rehearse::detail {

Routes::Routes(const Plan& plan) : plan_(plan), counts_(plan.ranks.size()) {
  for (const Rank rank : plan.ranks.ids()) find_unshareable(rank);
  for (const Rank rank : plan.ranks.ids()) {
    for (const Task& task : plan.ranks[rank].tasks) {
      if (plan.connects(rank, task)) continue;
      if (const auto* exchange = std::get_if<Exchange>(&task.work)) add_messages(rank, *exchange);
      if (const auto* collective = std::get_if<Collective>(&task.work)) add_collective(rank, *collective);
    }
  }
  for (const Communicator& communicator : communicators_) {
    for (const Rank member : communicator.members) ++counts_[member];
  }
}

std::uint32_t Routes::most_on_a_member(CommunicatorId id) const {
  std::uint32_t most = 0;
  for (const Rank member : communicators_[id].members) most = std::max(most, counts_[member]);
  return most;
}

Routes::Key Routes::shared_key_of(Rank rank, ChannelId id, Rank peer) const {
  const auto& [group, traffic, tag] = plan_.channels[id];
  if (traffic == Traffic::group_setup) return {group, tag, traffic, none<Rank>, none<Rank>};
  if (traffic == Traffic::collectives || traffic == Traffic::messages)
    return {group, tag, Traffic::collectives, none<Rank>, none<Rank>};
  return {group, tag, traffic, std::min(rank, peer), std::max(rank, peer)};
}

Routes::Key Routes::key_of(Rank rank, const Message& message) const {
  const Key shared = shared_key_of(rank, message.channel, message.peer);
  if (!unshareable_.contains(shared)) return shared;
  const auto& [group, traffic, tag] = plan_.channels[message.channel];
  const bool sends = message.direction == Direction::send;
  return {group, tag, traffic, sends ? rank : message.peer, sends ? message.peer : rank};
}

Routes::Key Routes::key_of(const Collective& collective) const {
  return shared_key_of(none<Rank>, collective.channel, none<Rank>);
}

void Routes::find_unshareable(Rank rank) {
  const RankPlan& own = plan_.ranks[rank];
  std::map<Key, LaneId> lanes;
  for (const Task& task : own.tasks) {
    if (plan_.connects(rank, task)) continue;
    std::set<Key> keys;
    if (const auto* collective = std::get_if<Collective>(&task.work)) keys.insert(key_of(*collective));
    if (const auto* exchange = std::get_if<Exchange>(&task.work)) {
      for (const Message& message : own.messages_of(*exchange))
        keys.insert(shared_key_of(rank, message.channel, message.peer));
    }
    const bool is_queued =
        keys.size() == 1 && !task.detached && task.lane != none<LaneId> && own.lanes[task.lane].is_ordered();
    for (const Key& key : keys) {
      if (!is_queued || lanes.try_emplace(key, task.lane).first->second != task.lane)
        unshareable_.insert(key);
    }
  }
}

Routes::Communicator& Routes::communicator_for(const Key& key) {
  const auto [id, is_new] = ids_.try_emplace(key, id_at<CommunicatorId>(communicators_.size()));
  if (is_new) {
    const auto& [group, tag, traffic, first, second] = key;
    const std::set pair{first, second};
    communicators_.add(
        {first == none<Rank> ? plan_.groups[group].members : Members({pair.begin(), pair.end()})});
  }
  return communicators_[id->second];
}

void Routes::add_messages(Rank rank, const Exchange& exchange) {
  std::map<Key, int> unanswered;
  for (const Message& message : plan_.ranks[rank].messages_of(exchange)) {
    const bool sends = message.direction == Direction::send;
    Communicator& communicator = communicator_for(key_of(rank, message));
    communicator.links.insert(sends ? std::pair(rank, message.peer) : std::pair(message.peer, rank));
    communicator.follows_a_lane = !unshareable_.contains(shared_key_of(rank, message.channel, message.peer));
    if (message.peer == rank) unanswered[key_of(rank, message)] += sends ? 1 : -1;
  }
  if (std::ranges::all_of(unanswered, [](const auto& count) { return count.second == 0; })) return;
  throw InputError(
      plan_.place_of(plan_.ranks[rank].messages_of(exchange)[0].site),
      "NCCL carries a message to one's own rank only if its send and its receive are in one batch");
}

void Routes::add_collective(Rank rank, const Collective& collective) {
  Communicator& communicator = communicator_for(key_of(collective));
  communicator.follows_a_lane = !unshareable_.contains(key_of(collective));
  communicator.has_collectives = true;
  if (!is_made_of_transfers(collective.pattern)) return;
  for (const Rank member : communicator.members) communicator.links.insert({{rank, member}, {member, rank}});
}

Disagreements::Disagreements(const Plan& plan, Rank rank) : own_(plan.ranks[rank]) {
  Plan one_step = plan;
  one_step.steps = 1;
  // If every call of one step has its partner there, each step pairs as the first does.
  repeats_every_step_ = find(one_step, rank);
  if (!repeats_every_step_) find(plan, rank);
}

bool Disagreements::find(const Plan& plan, Rank rank) {
  const Acts acts(plan);
  const Pairing pairing(plan, acts);
  const auto size_of = [&](PartyId party) -> std::uint64_t {
    const BufferId buffer = pairing.message_of(party)->buffer;
    return buffer == none<BufferId>
               ? 0
               : stored_type(plan, plan.ranks[pairing.rank_of(party)].buffers[buffer].type).bytes();
  };
  const auto size_that_fits = [&](PartyId party) -> std::uint64_t {
    const Message* message = pairing.message_of(party);
    if (!message) return 0;
    const PartyId send = message->direction == Direction::send ? party : pairing.partner_of(party);
    return size_of(send) < size_of(pairing.partner_of(send)) ? size_of(send) : 0;
  };
  calls_.clear();
  for (const ActId act : acts.of(rank)) {
    for (const PartyId party : pairing.parties_of(act)) {
      const bool agrees = pairing.collective_of(party)
                              ? members_agree(plan, pairing, pairing.meeting_of(party))
                              : pairing.partner_of(party) == none<PartyId> ||
                                    size_of(party) == size_of(pairing.partner_of(party));
      if (!agrees)
        calls_[{acts[act].task, acts[act].number, index(party) - pairing.parties_of(act).first}] =
            size_that_fits(party);
    }
  }
  for (const MeetingId meeting : pairing.meetings()) {
    if (!pairing.is_complete(meeting)) return false;
  }
  return true;
}

}  // namespace rehearse::detail
