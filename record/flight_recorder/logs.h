#pragma once

#include <map>
#include <string>
#include <vector>

#include "plan/finding.h"
#include "plan/ids.h"
#include "record/flight_recorder/dump.h"
#include "record/flight_recorder/hints.h"

namespace rehearse::detail::dumps {

// A finding that is put into words as it is made.
struct Diagnosis {
  Kind kind;
  Severity severity = Severity::error;
  std::string message;
  std::vector<Label> labels;
  std::vector<std::string> reasons;
  std::vector<std::string> notes;
  std::string help;
  std::vector<Rank> ranks;
  std::vector<Rank> culprits;
};

// One rank's entry for a call.
struct Sighting {
  const Dump* dump = nullptr;
  const LoggedCall* call = nullptr;

  Rank rank() const { return dump->rank; }
  const Origin& origin() const { return dump->origins[call->origin]; }
};

struct Member {
  Rank rank;
  const Dump* dump = nullptr;
  std::vector<const LoggedCall*> collectives;  // By sequence.
  // The sequences of the latest collectives that it is known to have issued and completed.
  std::int64_t issued = 0;
  std::int64_t completed = 0;
  bool knows_issued = false;  // Whether it is also known to have issued no later one.

  const LoggedCall* find(std::int64_t sequence) const;
};

// The sends from one member to another, and that member's receives of them.
struct Link {
  std::vector<Sighting> sends;
  std::vector<Sighting> receives;
};

struct ProcessGroup {
  std::string name;
  std::string description;
  std::vector<Member> members;  // In the order of their positions.
  bool is_guessed = false;      // Its members are only those that have logged a call in it.
  bool follows_device = false;
  bool has_messages = false;
  std::map<std::pair<Rank, Rank>, Link> links;
};

// The dumps of one job, aligned by group. They must outlive it.
class Logs {
 public:
  Logs(const std::vector<Dump>& dumps, const Hints& hints, const Limit& rank_limit);

  GroupId group_of(Sighting sighting) const { return seats_[sighting.rank()][sighting.call->group].group; }
  const Member& member_of(Sighting sighting) const;
  // None if the entry names no member, as a receive from any source does.
  Rank peer_of(Sighting sighting) const;
  std::vector<Rank> ranks_without_dump() const;

  // "all_reduce 12 in group 3", "send to 5 in group 3"
  std::string name(Sighting sighting) const;
  // The same in ticks, with the group's description.
  std::string mention(Sighting sighting) const;

  Table<Rank, const Dump*> dumps;  // Null for a rank that left none.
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

  Table<Rank, Table<LocalGroupId, Seat>> seats_;
};

// Whether no member can finish such a collective before all have entered it.
bool needs_every_member(const Origin& origin);

// At the user's innermost frame, or else at the dump as a whole.
Label label_at(Sighting sighting, std::string text);
// Labels the frame, and notes the rest of the stack.
void show_stack(Diagnosis& finding, Sighting sighting, std::string text);

}  // namespace rehearse::detail::dumps
