#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/cohorts.h"

namespace rehearse::detail::symmetry {

enum class CohortId : std::uint32_t {};
enum class PortId : std::uint32_t {};  // Within a cohort.
// The members of one group, as they meet on one channel.
enum class TeamId : std::uint32_t {};

// Where a rank stands in a folded job.
struct Seat {
  CohortId cohort;
  std::uint32_t member;
};

// One message of a task, or its collective.
struct Party {
  TaskId task;
  std::uint32_t message = 0;  // In `RankPlan::messages`.
};

// A cohort's calls on one channel: its collectives, or its messages to and from one column of peers.
struct Port {
  ChannelId channel;
  Rank peer;                 // None for collectives.
  std::vector<Party> sends;  // Or the collectives.
  std::vector<Party> receives;
  // For each rank: the port by which its peer answers, or its team.
  std::vector<PortId> answers;
  std::vector<TeamId> teams;

  bool is_collective() const { return peer == none<Rank>; }
};

// A call's turn on its port.
struct Turn {
  PortId port = none<PortId>;
  std::uint32_t position = 0;
};

struct CohortPorts {
  Table<PortId, Port> ports;
  std::vector<Turn> of_messages;
  Table<TaskId, Turn> of_collectives;
};

struct TeamMember {
  Rank rank;
  PortId port;
};

// Who pairs with whom in a folded job. It looks at each rank's ports, and at the calls only of each cohort.
class Ports {
 public:
  explicit Ports(const FoldedJob& job);

  // Some ranks whose calls lack a partner or differ from it, with those partners. Unless it is empty, there
  // is no pairing to ask about.
  const std::vector<Rank>& suspects() const { return suspects_; }
  // Whether a message is shorter than its receive, as MPI allows.
  bool has_short_messages() const { return has_short_messages_; }

  const Cohort& cohort(CohortId id) const { return folded.cohorts[index(id)]; }
  IdRange<CohortId> cohorts() const { return ports_.ids(); }
  const CohortPorts& of(CohortId id) const { return ports_[id]; }
  Seat seat_of(Rank rank) const { return seats_[rank]; }
  std::size_t rank_count() const { return seats_.size(); }
  IdRange<TeamId> teams() const { return {0, team_count_}; }
  std::span<const TeamMember> members_of(TeamId team) const { return members_[team]; }
  Backend backend_of(CohortId id, ChannelId channel) const {
    return folded.job.plan.groups[cohort(id).groups[cohort(id).channels[channel].group][0]].backend;
  }

  // The other end of one of the rank's messages.
  std::pair<Rank, Party> partner_of(Seat seat, std::uint32_t message) const {
    const Cohort& own = cohort(seat.cohort);
    const Turn turn = ports_[seat.cohort].of_messages[message];
    const Port& port = ports_[seat.cohort].ports[turn.port];
    const Rank peer = own.peers[port.peer][seat.member];
    const Port& answer = ports_[seats_[peer].cohort].ports[port.answers[seat.member]];
    const bool sends = own.plan.messages[message].direction == Direction::send;
    return {peer, (sends ? answer.receives : answer.sends)[turn.position]};
  }

  const FoldedJob& folded;

 private:
  class MessagePairer;
  class TeamMaker;

  Table<Rank, Seat> seats_;
  Table<CohortId, CohortPorts> ports_;
  std::size_t team_count_ = 0;
  Lists<TeamId, TeamMember> members_;
  std::vector<Rank> suspects_;
  bool has_short_messages_ = false;
};

}  // namespace rehearse::detail::symmetry
