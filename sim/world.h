#pragma once

#include <memory>
#include <vector>

#include "runtime/network.h"
#include "runtime/rank_state.h"
#include "sim/prepared_plan.h"
#include "sim/turns.h"

namespace rehearse::detail {

// Every rank's state and the network between them. It is a value, so it can be copied.
class World {
 public:
  // Both append to `woken` the moments that become possible. A start may become impossible again by losing
  // its turn to a rival, and then comes once more.
  World(const PreparedPlan& prepared, const Joins& joins, std::vector<Moment>& woken);
  void apply(Moment moment, std::vector<Moment>& woken);
  // Takes back the moment that was applied last, so that a search need not copy the world.
  void revert(Moment moment);

  bool is_possible(Moment moment) const;
  bool has_started(ActId act) const;
  bool has_ended() const;
  // Where calls buffer at will: whether a running one may refuse to finish, because a partner has not
  // started.
  bool may_hold(ActId act) const;

  const RankState& state_of(Rank rank) const { return ranks_[rank]; }
  const Contenders& contenders() const { return *contenders_; }

 private:
  void announce_starts(Rank rank, std::vector<Moment>& woken);

  const PreparedPlan* prepared_;
  const Joins* joins_;
  std::shared_ptr<const Contenders> contenders_;
  bool buffers_at_will_;
  Table<Rank, RankState> ranks_;
  Network network_;

  std::vector<TaskId> ready_tasks_;  // These two only lend their memory to `apply`.
  std::vector<ActId> released_;
};

}  // namespace rehearse::detail
