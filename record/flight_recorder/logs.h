#pragma once

#include <string>
#include <vector>

#include "plan/ids.h"
#include "record/flight_recorder/dump.h"
#include "record/flight_recorder/hints.h"
#include "runtime/meetings.h"

namespace rehearse::detail::dumps {

// One rank's entry for a call.
struct Sighting {
  const Dump* dump = nullptr;
  const LoggedCall* call = nullptr;

  Rank rank() const { return dump->rank; }
  std::uint32_t position() const { return static_cast<std::uint32_t>(call - dump->calls.data()); }
  const Origin& origin() const { return dump->origins[call->origin]; }
};

struct Member {
  Rank rank;
  const Dump* dump = nullptr;
  const LoggedCall* first_collective = nullptr;  // Any before it belong to an earlier group of this name.
  std::int64_t last_collective = 0;
  // The sequences of the latest collectives that it is known to have issued and completed.
  std::int64_t issued = 0;
  std::int64_t completed = 0;
  bool knows_issued = false;  // Whether it is also known to have issued no later one.
};

struct ProcessGroup {
  std::string name;
  std::string description;
  std::vector<Member> members;  // In the order of their positions.
  bool is_guessed = false;      // Its members are only those that have logged a call in it.
  bool follows_device = false;
  bool has_messages = false;
  bool is_aligned = true;
};

// The dumps of one job as logs that may start late and stop early, with their calls paired. The dumps must
// outlive it.
class Logs {
 public:
  Logs(const std::vector<Dump>& all, const Hints& hints, const Limit& rank_limit);

  GroupId group_id_of(Sighting sighting) const { return seats_[sighting.rank()][sighting.call->group].group; }
  const ProcessGroup& group_of(Sighting sighting) const { return groups[group_id_of(sighting)]; }
  const Member& member_of(Sighting sighting) const;
  // None if the entry names no member, as a receive from any source does.
  Rank peer_of(Sighting sighting) const;
  // By its own entry alone.
  bool looks_open(Sighting sighting) const;
  // How many of the group's members may have left no dump.
  std::size_t unseen_members_of(const ProcessGroup& group) const;

  // Whether both logs hold all the messages of this one's link. If not, only the open ones are paired.
  bool pairs_from_start(Sighting message) const;
  IdRange<MeetingId> meetings() const { return meetings_.ids(); }
  LinkId link_of(MeetingId meeting) const { return meetings_.link_of(meeting); }
  // None for a call that is not paired.
  MeetingId meeting_of(Sighting sighting) const { return meetings_.meeting_of(party_of(sighting)); }
  // At least one, by rank. A member whose ring has dropped the call is left out.
  std::vector<Sighting> calls_in(MeetingId meeting) const;
  Sighting sighting_of(const Subject& subject) const;

  // "all_reduce #12 in group 3", "send to 5 in group 3"
  std::string name(Sighting sighting) const;
  causes::LoggedMention mention(Sighting sighting) const;
  // Stands for the call with which `rank` would answer this one.
  Mention missing_answer(Sighting sighting, Rank rank) const;

  Table<Rank, const Dump*> dumps;  // Null for a rank that left none.
  std::vector<Rank> ranks_without_dump;
  Table<GroupId, ProcessGroup> groups;

 private:
  struct Seat {
    GroupId group;
    std::uint32_t position = 0;
  };

  void find_groups(const std::vector<Dump>& all, const Hints& hints, const Limit& rank_limit);
  void seat_members();
  void add_calls(const Dump& dump);
  void add_counts(const Dump& dump);
  void pair_calls(const std::vector<Dump>& all);
  PartyId party_of(Sighting sighting) const {
    return id_at<PartyId>(first_parties_[index(sighting.rank())] + sighting.position());
  }

  Table<Rank, Table<LocalGroupId, Seat>> seats_;
  std::vector<std::size_t> first_parties_;  // Of each rank, and then the number of all.
  Meetings meetings_;
};

// The user's innermost frame, or else the dump as a whole.
Place place_of(Sighting sighting);

}  // namespace rehearse::detail::dumps
