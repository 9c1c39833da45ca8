#include "checker/search/turn_search.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace rehearse::detail {

TurnSearch::TurnSearch(const PreparedPlan& prepared, const Joins& joins, Moment wanted, Moment withheld)
    : prepared_(prepared),
      wanted_(wanted),
      withheld_(withheld),
      world_(prepared, joins, woken_),
      persistent_sets_(prepared, joins, world_, withheld),
      effort_{.work = prepared.acts.size()} {
  ENSURE((wanted == none<Moment>) == (withheld == none<Moment>));
  ENSURE(wanted == none<Moment> || phase_of(wanted) == Phase::start);
}

TurnSearch::Status TurnSearch::advance(std::uint64_t runs, std::uint64_t work) {
  const Effort before = effort();
  while (effort_.runs - before.runs < runs && effort().work - before.work < work) {
    settle();
    if (wanted_ != none<Moment> && world_.has_started(act_of(wanted_))) return Status::found;
    // A call that was held until its partners came has merely been slow, which another branch covers.
    if (std::ranges::all_of(held_, [&](ActId act) { return world_.may_hold(act); })) {
      std::vector<Move> moves = options();
      const bool has_ended = path_.size() - held_.size() == 2 * prepared_.acts.size();
      if (moves.empty() && !has_ended && wanted_ == none<Moment>) return Status::found;
      if (enter(std::move(moves))) continue;
    }
    if (!backtrack()) return Status::exhausted;
    ++effort_.runs;
  }
  return Status::unfinished;
}

Effort TurnSearch::effort() const { return effort_ + Effort{.work = persistent_sets_.work()}; }

Run TurnSearch::hang() const {
  ENSURE(wanted_ == none<Moment> && !world_.has_ended());
  Run run{.ending = Ending::stuck};
  for (const Move move : path_) {
    if (!move.holds) run.order.push_back(move.moment);
  }
  return run;
}

void TurnSearch::take(Move move) {
  path_.push_back(move);
  toggle(move);
  if (move.holds) {
    held_.push_back(act_of(move.moment));
  } else {
    world_.apply(move.moment, woken_);
  }
}

void TurnSearch::toggle(Move move) {
  hash_.toggle(2 * std::uint64_t{index(move.moment)} + (move.holds ? 1 : 0));
  ++effort_.work;
}

// Does all that involves no choice.
void TurnSearch::settle() {
  while (!woken_.empty()) {
    woken_.insert(woken_.begin(), undecided_.begin(), undecided_.end());
    undecided_.clear();
    const std::size_t depth = path_.size();
    while (!woken_.empty()) {
      const Moment moment = woken_.back();
      woken_.pop_back();
      const Act& act = prepared_.acts[act_of(moment)];
      if (moment == withheld_ || !world_.is_possible(moment)) continue;
      if (phase_of(moment) == Phase::start && world_.contenders().has(act.rank, act.task)) {
        persistent_sets_.note(act.rank);
      } else if (phase_of(moment) == Phase::finish && wanted_ == none<Moment> &&
                 world_.may_hold(act_of(moment))) {
        undecided_.push_back(moment);
      } else {
        take({moment});
      }
    }
    // What has just happened may have left some of these no choice.
    if (path_.size() > depth) woken_.swap(undecided_);
  }
}

std::vector<TurnSearch::Move> TurnSearch::options() {
  if (!undecided_.empty()) {
    const Moment finish = undecided_.back();
    undecided_.pop_back();
    return {{finish}, {finish, true}};
  }
  std::vector<Move> moves;
  for (const Moment start : persistent_sets_.find()) moves.push_back({start});
  return moves;
}

// Takes one of the moves and keeps the others for later. False if there is nothing new to do here.
bool TurnSearch::enter(std::vector<Move> moves) {
  if (moves.empty() || (moves.size() > 1 && !seen_.is_new(hash_))) return false;
  const Move move = moves.back();
  moves.pop_back();
  if (!moves.empty()) {
    ++effort_.states;
    branches_.push_back({path_.size(), std::move(moves), undecided_});
  }
  take(move);
  return true;
}

bool TurnSearch::backtrack() {
  if (branches_.empty()) return false;
  Branch& branch = branches_.back();
  ENSURE(!branch.untried.empty() && branch.depth < path_.size());
  for (; path_.size() > branch.depth; path_.pop_back()) {
    const Move move = path_.back();
    toggle(move);
    if (move.holds) {
      ENSURE(held_.back() == act_of(move.moment));
      held_.pop_back();
      continue;
    }
    world_.revert(move.moment);
    const Act& act = prepared_.acts[act_of(move.moment)];
    if (world_.contenders().has(act.rank, act.task)) persistent_sets_.note(act.rank);
  }
  undecided_ = branch.undecided;
  take(branch.untried.back());
  branch.untried.pop_back();
  if (branch.untried.empty()) branches_.pop_back();
  return true;
}

}  // namespace rehearse::detail
