#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "checker/order/history.h"

namespace rehearse::detail {

// Why one act cannot move where a run ends.
struct Blocked {
  enum class Why : std::uint8_t {
    no_partner,   // `party` belongs to a meeting to which some rank never comes.
    partner,      // `party` needs `other`, which has not started or has no partner itself.
    linked_call,  // The same, but only because batches tie them together.
    lane_order,   // `on` is ahead of it on an ordered lane.
    lane_taken,   // `on` took the turn that it needs.
    token,        // An edge from `on` leads to it.
    full_queue,   // It pushes to a queue from which no more will be popped.
    full_edge,    // An edge to `on` is as full as its depth allows.
    halted,       // A crash or an endless stall strikes it, or it stands for a rank that was killed.
    dead_rank,    // Its rank has died at `on`.
    dead_peer,    // `party` may have lost its data with the rank of `other`, which was killed at `on`.
    nothing,      // It can move, so the run was cut short.
  };

  ActId act;
  Why why;
  ActId on = none<ActId>;
  PartyId party = none<PartyId>;
  PartyId other = none<PartyId>;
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

// "needs rank 1's recv from 0 (line 8)", to follow the name of the act.
std::string text_of(const History& history, const Blocked& blocked);

// Follows every stuck act to its knot, in time linear in the plan.
std::vector<Knot> find_knots(const History& history);

}  // namespace rehearse::detail
