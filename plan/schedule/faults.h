#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "plan/causes/schedule.h"
#include "plan/finding.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

// Gathers breaches of the rules. One slip in a generator can touch every micro-batch, so all the breaches of
// one rule by one verb become one finding.
class ScheduleFaults {
 public:
  explicit ScheduleFaults(const Schedule& schedule) : schedule_(schedule) {}

  void add(causes::BrokenRule broken);
  std::vector<Finding> findings() &&;

 private:
  struct Fold {
    causes::BrokenRule first;
    std::set<Rank> ranks;
  };

  const Schedule& schedule_;
  std::vector<Fold> folds_;
  std::map<std::pair<causes::BrokenRule::Rule, Verb>, std::size_t> positions_;
};

}  // namespace rehearse::detail
