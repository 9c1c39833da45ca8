#pragma once

#include <cstdint>
#include <vector>

#include "checker/search/budget.h"
#include "checker/search/persistent_set.h"
#include "checker/search/state_hash.h"
#include "sim/run.h"

namespace rehearse::detail {

// Goes depth first through the ways in which contenders can take their turns, and through which calls buffer
// where each may decide that by itself. All else happens as soon as it can, because it takes nothing from
// anyone. A state is the set of moments that have happened, so one that was seen before is not followed
// again.
class TurnSearch {
 public:
  // Looks for a run in which `wanted` happens although `withheld` never does or, with neither, for a hang.
  TurnSearch(const PreparedPlan& prepared, const Joins& joins, Moment wanted = none<Moment>,
             Moment withheld = none<Moment>);
  TurnSearch(const TurnSearch&) = delete;
  TurnSearch& operator=(const TurnSearch&) = delete;

  enum class Status : std::uint8_t { unfinished, found, exhausted };

  // Goes on for about this many more runs or this much more work, whichever comes first.
  Status advance(std::uint64_t runs, std::uint64_t work);
  Effort effort() const;
  // Once a hang is found.
  Run hang() const;

 private:
  struct Move {
    Moment moment;
    bool holds = false;  // The finish does not happen, then or later.
  };
  struct Branch {
    std::size_t depth;
    std::vector<Move> untried;
    std::vector<Moment> undecided;
  };

  void take(Move move);
  void toggle(Move move);
  void settle();
  std::vector<Move> options();
  bool enter(std::vector<Move> moves);
  bool backtrack();

  const PreparedPlan& prepared_;
  Moment wanted_;
  Moment withheld_;
  std::vector<Moment> woken_;
  World world_;
  PersistentSets persistent_sets_;
  std::vector<Move> path_;
  std::vector<Branch> branches_;
  std::vector<Moment> undecided_;  // Finishes of calls that may buffer or hold.
  std::vector<ActId> held_;
  StateHash hash_;  // Of the moves on the path.
  SeenStates seen_;
  Effort effort_;
};

}  // namespace rehearse::detail
