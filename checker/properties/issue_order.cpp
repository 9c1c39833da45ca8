#include "checker/properties/issue_order.h"

#include <algorithm>

#include "checker/describer.h"

namespace rehearse::detail {
namespace {

// A program's tasks have their ids in the order of the host, and only a program has the queues of groups.
std::vector<PartyId> queued_collectives(const PreparedPlan& prepared, Rank rank) {
  const RankPlan& own = prepared.plan.ranks[rank];
  std::vector<PartyId> parties;
  for (const TaskId id : own.tasks.ids()) {
    const Task& task = own.tasks[id];
    const auto* collective = std::get_if<Collective>(&task.work);
    if (collective && task.lane != none<LaneId> && own.lanes[task.lane].kind == LaneKind::queue &&
        has_streams(prepared.plan.backend_of(collective->channel)))
      parties.push_back(*prepared.pairing.parties_of(prepared.acts.id(rank, id, 0)).begin());
  }
  std::ranges::reverse(parties);
  return parties;
}

}  // namespace

// Lets each collective go once it is next on all of its members. Whatever is then left has no common order.
std::optional<remarks::OppositeOrders> find_opposite_orders(const PreparedPlan& prepared) {
  const Pairing& pairing = prepared.pairing;
  if (prepared.plan.repeats ||
      std::ranges::count(prepared.plan.channels, Traffic::collectives, &Channel::traffic) < 2)
    return std::nullopt;
  Table<Rank, std::vector<PartyId>> left;  // The next is last.
  std::vector<Rank> moved;
  for (const Rank rank : prepared.plan.ranks.ids())
    moved.push_back(left.add(queued_collectives(prepared, rank)));
  Table<MeetingId, std::uint32_t> arrived(pairing.meetings().size());
  while (!moved.empty()) {
    const Rank rank = moved.back();
    moved.pop_back();
    if (left[rank].empty()) continue;
    const MeetingId meeting = pairing.meeting_of(left[rank].back());
    if (++arrived[meeting] < pairing.members_of(meeting).size()) continue;
    for (const PartyId member : pairing.members_of(meeting))
      left[moved.emplace_back(pairing.rank_of(member))].pop_back();
  }
  const auto stuck = std::ranges::find_if_not(left, &std::vector<PartyId>::empty);
  if (stuck == left.end()) return std::nullopt;
  for (const PartyId member : pairing.members_of(pairing.meeting_of(stuck->back()))) {
    const std::vector<PartyId>& own = left[pairing.rank_of(member)];
    if (!own.empty() && own.back() != member)
      return {{Describer(prepared).mention(stuck->back()), Describer(prepared).mention(own.back())}};
  }
  return std::nullopt;
}

}  // namespace rehearse::detail
