#include "sim/timing/transfers.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace rehearse::detail {
namespace {

// One way to do a collective, with its data cut into pieces that follow each other down the ring or tree.
struct Algorithm {
  double hops;   // Latencies, one after another.
  double share;  // How much of the whole buffer passes through each member's link.

  double time_on(const Hardware::Link& link, double bytes) const {
    return hops * link.latency + share * bytes / link.bandwidth;
  }
};

Algorithm algorithm_for(Pattern pattern, double members, double bytes, const Hardware::Link& slowest) {
  const double depth = std::ceil(std::log2(members));
  const Algorithm ring{members - 1, (members - 1) / members};
  switch (pattern) {
    case Pattern::barrier:
    case Pattern::new_group:
    case Pattern::all_reduce:
      return std::min(
          Algorithm{2 * ring.hops, 2 * ring.share}, Algorithm{2 * depth, 2},
          [&](Algorithm a, Algorithm b) { return a.time_on(slowest, bytes) < b.time_on(slowest, bytes); });
    case Pattern::broadcast:
    case Pattern::reduce:
      return {depth, 1};
    case Pattern::gather:
    case Pattern::scatter:
      return {depth, ring.share};
    case Pattern::all_gather:
    case Pattern::reduce_scatter:
    case Pattern::all_to_all:
      return ring;
  }
  UNREACHABLE();
}

// Returns how long from `now` it is until the link has served these bytes.
double serve(double& backlog, double bytes, const Hardware::Link& link, double now) {
  if (bytes == 0) return 0;
  const double time = std::max(0.0, backlog - now) + bytes / link.bandwidth;
  backlog = now + time;
  return time;
}

}  // namespace

Transfers::Transfers(const Hardware& hardware, const PreparedPlan& prepared, const Joins& joins)
    : hardware_(hardware),
      prepared_(prepared),
      joins_(joins),
      awaited_(joins.ids().size()),
      devices_(prepared.plan.ranks.size()),
      nodes_(devices_.size() / hardware.devices_per_node + 1) {
  for (const PartyId party : prepared.pairing.parties())
    awaited_[joins.join_of(party)] += joins.is_awaited(party) ? 1 : 0;
}

void Transfers::start(ActId act, double now, Table<JoinId, double>& arrivals) {
  const Pairing& pairing = prepared_.pairing;
  for (const PartyId party : pairing.parties_of(act)) {
    const JoinId join = joins_.join_of(party);
    if (!joins_.is_awaited(party) || --awaited_[join] > 0 || !joins_.can_open(join)) continue;
    double time = 0;
    for (const PartyId member : joins_.members_of(join)) {
      const MeetingId meeting = pairing.meeting_of(member);
      if (member == pairing.members_of(meeting)[0]) time = std::max(time, carry(meeting, now));
    }
    arrivals[join] = std::max(arrivals[join], now) + time;
  }
}

double Transfers::carry(MeetingId meeting, double now) {
  const PartyId first = prepared_.pairing.members_of(meeting)[0];
  return prepared_.pairing.message_of(first) ? carry_message(first, now) : carry_collective(meeting, now);
}

double Transfers::carry_message(PartyId party, double now) {
  const Message& message = *prepared_.pairing.message_of(party);
  Rank from = prepared_.pairing.rank_of(party);
  Rank to = message.peer;
  if (message.direction == Direction::receive) std::swap(from, to);
  const bool is_inside = hardware_.node_of(from) == hardware_.node_of(to);
  const Hardware::Link& link = is_inside ? hardware_.inside_node : hardware_.between_nodes;
  if (message.buffer == none<BufferId>) return link.latency;
  const double bytes =
      hardware_.message_bytes ? static_cast<double>(*hardware_.message_bytes) : bytes_of(party);
  Backlog& source = is_inside ? devices_[from] : nodes_[hardware_.node_of(from)];
  Backlog& target = is_inside ? devices_[to] : nodes_[hardware_.node_of(to)];
  return hardware_.time_of(hardware_.transfer_cost) + link.latency +
         std::max(serve(source.out, bytes, link, now), serve(target.in, bytes, link, now));
}

double Transfers::carry_collective(MeetingId meeting, double now) {
  const std::span<const PartyId> parties = prepared_.pairing.members_of(meeting);
  const Collective& collective = *prepared_.pairing.collective_of(parties[0]);
  const std::vector<Rank>& members = prepared_.plan.group_of(collective.channel).members.ascending();
  const auto count = static_cast<double>(members.size());
  double bytes = 0;
  for (const PartyId party : parties) bytes = std::max(bytes, bytes_of(party));
  const auto node_of = [&](Rank rank) { return hardware_.node_of(rank); };
  const bool spans_nodes = node_of(members.front()) != node_of(members.back());
  const Hardware::Link& slowest = spans_nodes ? hardware_.between_nodes : hardware_.inside_node;
  const Algorithm algorithm = algorithm_for(collective.pattern, count, bytes, slowest);

  double time = 0;
  const auto load = [&](Backlog& backlog, double share, const Hardware::Link& link) {
    time = std::max(
        {time, serve(backlog.out, share * bytes, link, now), serve(backlog.in, share * bytes, link, now)});
  };
  // A ring or a tree enters and leaves each node once, but in an all-to-all every pair has its own data.
  const bool is_pairwise = collective.pattern == Pattern::all_to_all;
  for (auto first = members.begin(); first != members.end();) {
    const auto last = std::ranges::upper_bound(first, members.end(), node_of(*first), {}, node_of);
    const auto here = static_cast<double>(last - first);
    if (spans_nodes) {
      load(nodes_[node_of(*first)], is_pairwise ? here * (count - here) / count : algorithm.share,
           hardware_.between_nodes);
    }
    for (; first != last; ++first) {
      if (here > 1)
        load(devices_[*first], is_pairwise ? (here - 1) / count : algorithm.share, hardware_.inside_node);
    }
  }
  return algorithm.hops * slowest.latency + time;
}

double Transfers::bytes_of(PartyId party) const {
  const Pairing& pairing = prepared_.pairing;
  std::uint64_t bytes = 0;
  for (const BufferId buffer : {pairing.buffer_given_by(party), pairing.buffer_taken_by(party)}) {
    if (buffer != none<BufferId>)
      bytes = std::max(bytes, prepared_.plan.type_of(pairing.rank_of(party), buffer).bytes());
  }
  return static_cast<double>(bytes);
}

}  // namespace rehearse::detail
