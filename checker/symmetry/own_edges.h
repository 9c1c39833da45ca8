#pragma once

#include <vector>

#include "checker/order/history.h"

// What a cohort's plan shows by itself, whatever the other ranks do. A path through other ranks orders
// nothing here, since among classes it may end on another rank of the class. Each takes a `LoneRank`'s
// history.
namespace rehearse::detail::symmetry {

struct OwnRaces {
  bool is_ruled_out = true;
  std::vector<Finding> certain;  // Races that no path through other ranks could prevent.
};

OwnRaces own_races_in(const History& history);

// Whether the calls that take turns under `one_call_at_a_time` follow one another anyway.
bool never_competes_for_a_turn(const History& history);

// Whether each task reads only bytes that hold a value, given that whatever arrives does. If that holds for
// all cohorts, then by induction all that arrives does. The plan must have no race.
bool reads_only_written_bytes(const History& history);

}  // namespace rehearse::detail::symmetry
