#pragma once

#include <vector>

#include "runtime/network.h"
#include "runtime/rank_state.h"
#include "sim/cluster.h"

namespace rehearse::detail {

// Every rank's state and the network between them. It is a value, so a search can copy it.
class World {
 public:
  // Both append to `woken` the moments that become possible. A start may become impossible again by losing
  // its turn to a rival, and then comes once more.
  World(const Cluster& cluster, const Joins& joins, std::vector<Moment>& woken);
  void apply(Moment moment, std::vector<Moment>& woken);

  bool is_possible(Moment moment) const;
  bool has_ended() const;
  const RankState& state_of(Rank rank) const { return ranks_[rank]; }

 private:
  // Under `one_call_at_a_time`, a rank's calls take turns like the tasks of a lane.
  struct CallTurns {
    bool taken = false;
    std::vector<Moment> ready;
  };

  bool takes_turns(ActId act) const { return !turns_.empty() && cluster_->acts.task(act).is_call(); }
  void announce_starts(Rank rank, std::vector<Moment>& woken);
  void pass_turn(Moment moment, std::vector<Moment>& woken);

  const Cluster* cluster_;
  Table<Rank, RankState> ranks_;
  Network network_;
  Table<Rank, CallTurns> turns_;
  std::vector<TaskId> ready_tasks_;  // These two only lend their memory to `apply`.
  std::vector<ActId> released_;
};

}  // namespace rehearse::detail
