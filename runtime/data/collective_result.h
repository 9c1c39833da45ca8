#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "runtime/data/agreement.h"

namespace rehearse::detail {

// One of `parts` parts of a value.
struct Cut {
  std::int64_t position;
  std::int64_t parts;
  Portion elements;
};

// What each collective does to data, for any kind of value: tensors, terms, or boxes of a graph's nodes.
// `Algebra` has a type `Value`, and these:
//
//   Value given_by(PartyId)                       what a member put in
//   Value cut(const Value&, Cut)
//   Value stack(std::span<const Value>)                  side by side
//   Value reduce(Reduction, std::span<const Value>)      element by element
//
// What all members share is worked out once for a meeting, so a collective costs time linear in its members.
template <class Algebra>
class CollectiveResults {
 public:
  using Value = typename Algebra::Value;

  explicit CollectiveResults(const Pairing& pairing) : pairing_(&pairing) {}

  // What the party's output gets. The members must agree, and those that it needs must have given their
  // parts.
  Value taken_by(PartyId taker, Algebra& algebra) {
    const Plan& plan = pairing_->plan();
    const Collective& collective = *pairing_->collective_of(taker);
    const Members& group = plan.group_of(collective.channel).members;
    const Rank rank = pairing_->rank_of(taker);
    ENSURE(collective.output != none<BufferId> && !collective.leaves_output_undefined_on(rank));
    const std::size_t place = group.position_of(rank);
    Cut own{static_cast<std::int64_t>(place), std::ssize(group)};
    if (collective.pattern == Pattern::all_to_all) {
      std::vector<Value> shares;
      for (const PartyId giver : givers_to(taker)) {
        own.elements = share_given(plan, *pairing_, giver, place);
        shares.push_back(algebra.cut(algebra.given_by(giver), own));
      }
      return algebra.stack(shares);
    }
    const Value& whole = whole_for(taker, algebra);
    if (collective.pattern != Pattern::reduce_scatter && collective.pattern != Pattern::scatter) return whole;
    const std::int64_t count = plan.type_of(rank, collective.output).count();
    own.elements = {own.position * count, count};
    return algebra.cut(whole, own);
  }

  // Once no member will take from it any more.
  void forget(MeetingId meeting) { wholes_.erase(meeting); }

 private:
  const Value& whole_for(PartyId taker, Algebra& algebra) {
    const MeetingId meeting = pairing_->meeting_of(taker);
    if (const auto known = wholes_.find(meeting); known != wholes_.end()) return known->second;
    const Collective& collective = *pairing_->collective_of(taker);
    std::vector<Value> parts;
    for (const PartyId giver : givers_to(taker)) parts.push_back(algebra.given_by(giver));
    ENSURE(!parts.empty());
    Value whole = reduces(collective.pattern)           ? algebra.reduce(collective.reduction, parts)
                  : flows_from_root(collective.pattern) ? std::move(parts[0])
                                                        : algebra.stack(parts);
    return wholes_.insert_or_assign(meeting, std::move(whole)).first->second;
  }

  // In the order of the group.
  std::vector<PartyId> givers_to(PartyId taker) const {
    std::vector<PartyId> givers;
    for (const PartyId member : pairing_->members_of(pairing_->meeting_of(taker))) {
      if (pairing_->buffer_given_by(member) != none<BufferId>) givers.push_back(member);
    }
    const Members& group = pairing_->plan().group_of(pairing_->channel_of(taker)).members;
    if (!group.ascend())
      std::ranges::sort(givers, {},
                        [&](PartyId giver) { return group.position_of(pairing_->rank_of(giver)); });
    return givers;
  }

  const Pairing* pairing_;
  std::unordered_map<MeetingId, Value> wholes_;
};

}  // namespace rehearse::detail
