#pragma once

#include <vector>

#include "checker/order/history.h"
#include "plan/causes/hang.h"

namespace rehearse::detail {

// Why one act cannot move where a run ends.
struct Blocked {
  using Why = causes::Why;

  ActId act;
  Why why;
  ActId on = none<ActId>;         // What must move first, if anything can.
  PartyId party = none<PartyId>;  // Of `act`, if it waits in a call.
  PartyId other = none<PartyId>;  // The call that `party` needs.
  EdgeId edge = none<EdgeId>;
};

// A first cause of a hang: a cycle, each waiting for the next, or one act that waits for what never comes.
struct Knot {
  std::vector<Blocked> waits;
  std::vector<Rank> stuck;     // All ranks that wait because of it.
  std::vector<Blocked> calls;  // For a halt: the calls through which it holds other ranks up.
};

// For the first unfinished act of each task, by rank and in the order of each ordered lane.
std::vector<Blocked> find_waits(const History& history);

causes::Waiting waiting_of(const History& history, const Blocked& blocked);

// The ranks that surely never come to the meeting, which leaves out those whose logs are cut off.
std::vector<Rank> surely_absent_from(const History& history, MeetingId meeting);

// Those of them whose recorders never lost track, and which so cannot have stayed away because of that.
std::vector<Rank> absent_without_gap(const History& history, MeetingId meeting);

// Follows every stuck act to its knot, in time linear in the plan.
std::vector<Knot> find_knots(const History& history);

}  // namespace rehearse::detail
