#pragma once

#include <memory>

#include "checker/order/history.h"
#include "checker/symmetry/ports.h"
#include "plan/causes/mention.h"

namespace rehearse::detail::symmetry {

// Shows one cohort at a time to the usual checkers, as rank 0 of a plan that has no other. Its history has
// the tasks one after another, which only the rank's own edges allow. So it tells nothing that involves a
// peer.
class LoneRank {
 public:
  explicit LoneRank(const Ports& ports);

  // It lasts until another cohort is asked for.
  const History& history_of(CohortId id);
  // These three speak of the real rank, its peers and its groups.
  Mention mention(Rank rank, TaskId task);
  Mention mention(Rank rank, Party party);
  LaneName lane_of(Rank rank, TaskId task);
  // For one that was made from the history of the rank's cohort.
  void make_real(Mention& mention, Rank rank) const;

 private:
  struct Shown {
    explicit Shown(const Plan& plan);

    PreparedPlan prepared;
    Joins joins;
    Run run;
    History history;
  };

  const std::string& group_name_of(Rank rank, TaskId call) const;

  const Ports& ports_;
  Plan plan_;
  CohortId cohort_ = none<CohortId>;
  std::unique_ptr<Shown> shown_;
};

// The shared tables of a folded job's plan, but for its groups and channels.
Plan tables_of(const Plan& plan);

// Makes the cohort the one rank of `lone`, with groups and channels of its own. `whole` has the real groups.
void put_alone(Plan& lone, const Plan& whole, const Cohort& cohort);

// The order of such a plan in which each act finishes as it starts, and the lowest task that can goes next.
// If this is stuck, so is the rank beside any others.
Run run_alone(const PreparedPlan& lone);

}  // namespace rehearse::detail::symmetry
