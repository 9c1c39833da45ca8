#include "runtime/joins.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

namespace rehearse::detail {

Joins::Joins(const Pairing& pairing, Model model, bool at_will)
    : pairing_(&pairing), model_(model), is_at_will_(at_will), can_open_(pairing.meetings().size(), true) {
  if (model == Model::fused_batches || model == Model::first_use) fuse_batches();
  if (do_stances_differ()) {
    stances_.items.reserve(pairing.parties().size());
    for (const PartyId party : pairing.parties()) stances_.add(stance_of(party));
  }
  for (const MeetingId meeting : pairing.meetings()) {
    if (lacks_a_party(meeting)) can_open_[join_at(meeting)] = false;
  }
}

bool Joins::do_stances_differ() const {
  const Plan& plan = pairing_->plan();
  if (model_ == Model::buffered || (model_ != Model::first_use && has_traffic(plan, Traffic::first_use)))
    return true;
  // Only MPI has modes, so other plans need no pass over their messages.
  if (std::ranges::find(plan.groups, Backend::mpi, &Group::backend) == plan.groups.end()) return false;
  return std::ranges::any_of(plan.ranks, [](const RankPlan& rank) {
    return std::ranges::any_of(
        rank.messages, [](const Message& message) { return message.rules.mode == SendMode::buffered; });
  });
}

Joins::Stance Joins::stance_of(PartyId party) const {
  if (pairing_->plan().channels[pairing_->channel_of(party)].traffic == Traffic::first_use)
    return {model_ == Model::first_use, model_ == Model::first_use};
  const SendMode mode = pairing_->send_mode_of(party);
  const bool buffers = mode == SendMode::standard ? model_ == Model::buffered : mode == SendMode::buffered;
  return buffers ? buffered_stance(party) : Stance{};
}

bool Joins::follows_the_model(PartyId party) const {
  return pairing_->plan().channels[pairing_->channel_of(party)].traffic != Traffic::first_use &&
         pairing_->send_mode_of(party) == SendMode::standard;
}

// With buffering, a party waits only for the data that it needs.
Joins::Stance Joins::buffered_stance(PartyId party) const {
  if (const Message* message = pairing_->message_of(party)) {
    const bool sends = message->direction == Direction::send;
    return {.waits = !sends, .is_awaited = sends};
  }
  const Collective& collective = *pairing_->collective_of(party);
  const bool is_root = collective.root == pairing_->rank_of(party);
  if (flows_from_root(collective.pattern)) return {.waits = !is_root, .is_awaited = is_root};
  return {.waits = !flows_to_root(collective.pattern) || is_root};
}

bool Joins::lacks_a_party(MeetingId meeting) const {
  if (pairing_->is_complete(meeting)) return false;
  // A buffered message, broadcast or scatter awaits its source alone.
  return std::ranges::none_of(pairing_->members_of(meeting), [&](PartyId party) {
    const Collective* collective = pairing_->collective_of(party);
    return !waits(party) && (!collective || flows_from_root(collective->pattern));
  });
}

// `first_use` ties only the connecting together, and `fused_batches` all else of NCCL's.
bool Joins::is_fused(ChannelId channel) const {
  const Plan& plan = pairing_->plan();
  return has_streams(plan.backend_of(channel)) &&
         (plan.channels[channel].traffic == Traffic::first_use) == (model_ == Model::first_use);
}

void Joins::fuse_batches() {
  const auto meeting_of = [&](std::size_t party) -> std::size_t {
    return index(pairing_->meeting_of(id_at<PartyId>(party)));
  };
  std::vector<std::pair<std::size_t, std::size_t>> ties;
  for (const PartyId party : pairing_->parties()) {
    const std::size_t first = pairing_->parties_of(pairing_->act_of(party)).first;
    if (first != index(party) && is_fused(pairing_->channel_of(party)))
      ties.emplace_back(meeting_of(index(party)), meeting_of(first));
  }
  if (ties.empty()) return;
  boost::disjoint_sets_with_storage<> linked(ids().size());
  for (const auto& [one, other] : ties) linked.union_set(one, other);
  for (const MeetingId meeting : pairing_->meetings())
    fused_.add(id_at<JoinId>(linked.find_set(std::size_t{index(meeting)})));
  fused_members_ = {fused_.size(), [&](const auto& add) {
                      for (const PartyId party : pairing_->parties()) add(join_of(party), party);
                    }};
}

}  // namespace rehearse::detail
