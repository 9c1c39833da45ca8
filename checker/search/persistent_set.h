#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "sim/world.h"

namespace rehearse::detail {

// The partial-order reduction. In a world where nothing is left to do but to hand out turns, it finds a few
// of the possible starts such that no rival of theirs can start before one of them has. Whatever else happens
// first then commutes with them, so a search that tries only these still reaches every state in which a run
// can end (Godefroid's persistent sets).
class PersistentSets {
 public:
  // `withheld` never happens.
  PersistentSets(const PreparedPlan& prepared, const Joins& joins, const World& world, Moment withheld);

  // Must be told of each rank on which a contender may have become able to start.
  void note(Rank rank) { candidates_.insert(rank); }
  // Empty if no contender can start.
  std::vector<Moment> find();
  std::uint64_t work() const { return work_; }

 private:
  struct Place {
    Rank rank = none<Rank>;
    TaskId task = none<TaskId>;
  };

  ActId next_act(Place place) const;
  bool is_option(Place place) const;
  std::vector<Moment> grown_from(Place seed, std::size_t most);
  void add_rivals(Place place);
  Place obstacle_to_start(Place place) const;
  Place obstacle_to_finish(ActId act) const;

  const PreparedPlan& prepared_;
  const Joins& joins_;
  const World& world_;
  const Contenders& contenders_;
  Moment withheld_;
  std::set<Rank> candidates_;
  std::vector<Place> open_;
  Table<ActId, std::uint64_t> marks_;
  std::uint64_t mark_ = 0;
  std::uint64_t work_ = 0;
};

}  // namespace rehearse::detail
