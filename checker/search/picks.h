#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/random.h"
#include "plan/job.h"

namespace rehearse::detail {

inline Job lower_with_seed(const Scenario& scenario, std::uint64_t seed) {
  Random random(seed);
  return scenario.lower([&](Rank, std::uint32_t options) { return random.below(options); });
}

// Which combinations of a scenario's picks have to be checked. A rank's picks change only its own script, so
// first all ranks go through their own variants side by side. Variants of one behaviour are then one class,
// and what is left is each combination of classes. So picks that no other rank can tell apart add up, and do
// not multiply.
class PickSpace {
 public:
  // One rank's picks, like an odometer whose later wheels depend on the earlier ones.
  struct Wheel {
    std::uint32_t position = 0;
    std::uint32_t options = 0;
  };
  using Variant = std::vector<Wheel>;
  using Combination = std::map<Rank, Variant>;
  // A variant that has no behaviour is in a class by itself.
  using Behaviours = std::map<Rank, std::uint64_t>;

  // Adds a wheel, at its first position, for each pick that the combination does not have.
  static Job lower(const Scenario& scenario, Combination& combination);

  // The first part: each call gives the job of the next variants, until `is_surveyed`.
  Job survey(const Scenario& scenario);
  bool is_surveyed() const { return is_surveyed_; }
  // Those whose behaviour matters. With a single one, every variant is checked anyway.
  std::vector<Rank> ranks_to_compare() const;
  // Once for each job of the survey, in their order.
  void learn(const Behaviours& behaviours);

  // The second part, once all is learnt: each combination that the survey did not cover.
  std::optional<Combination> next();
  bool is_covered();
  bool has_merged_variants() const { return has_merged_variants_; }

 private:
  struct Classes {
    std::vector<Variant> examples;
    std::map<std::uint64_t, std::uint32_t> by_behaviour;
  };
  struct Surveyed {
    Combination combination;
    std::set<Rank> repeats;  // These have run out of variants, and are at their first again.
  };

  bool turn_classes();

  Surveyed next_survey_;
  std::vector<Surveyed> unlearnt_;  // The oldest first.
  bool is_surveyed_ = false;
  bool has_merged_variants_ = false;
  std::map<Rank, Classes> classes_;
  std::set<std::vector<std::uint32_t>> covered_;  // A class for each rank that picks.
  std::vector<std::uint32_t> current_;
  bool has_next_ = true;
};

}  // namespace rehearse::detail
