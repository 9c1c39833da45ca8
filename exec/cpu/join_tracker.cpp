#include "exec/cpu/join_tracker.h"

#include <set>
#include <string>

namespace rehearse::detail {

JoinTracker::JoinTracker(const Plan& plan, Model model, ControlChannel& control)
    : control_(control),
      rank_(control.rank()),
      acts_(plan),
      pairing_(plan, acts_),
      joins_(pairing_, model),
      network_(pairing_, joins_, acts_.size()),
      is_held_(acts_.size()) {}

bool JoinTracker::start(ActId act) {
  std::set<Rank> audience;
  for (const PartyId party : pairing_.parties_of(act)) {
    const std::vector<Rank>& waiters = waiters_at(joins_.join_of(party));
    audience.insert(waiters.begin(), waiters.end());
  }
  for (const Rank rank : audience) control_.send(rank, Topic::starts, std::to_string(index(act)));
  is_held_[act] = !network_.lets_finish(act);
  return is_held_[act];
}

void JoinTracker::poll(std::vector<TaskId>& released) {
  std::vector<ActId> free_to_finish;
  while (const std::optional<ControlMessage> message = control_.receive(Topic::starts)) {
    network_.start(id_at<ActId>(std::stoul(message->bytes)), free_to_finish);
  }
  for (const ActId act : free_to_finish) {
    if (is_held_[act]) released.push_back(acts_[act].task);
  }
}

const std::vector<Rank>& JoinTracker::waiters_at(JoinId join) {
  const auto [entry, is_new] = waiters_.try_emplace(join);
  std::vector<Rank>& ranks = entry->second;
  if (!is_new) return ranks;
  for (const PartyId party : joins_.members_of(join)) {
    const Rank rank = pairing_.rank_of(party);
    if (joins_.waits(party) && (ranks.empty() || ranks.back() != rank)) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace rehearse::detail
