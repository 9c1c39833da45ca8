#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "checker/order/happens_before.h"
#include "plan/recording.h"

namespace rehearse::detail {

// Keeps a missing order that every rank has from costing a search across all ranks for each of them.
//
// Once two source lines have been shown to be unordered on one rank, other ranks search them again only
// while that is cheap. The ranks that are left share one pass over the run, which holds back the earlier
// act on all of them at once. Where the later act starts all the same, that is an order which shows the
// fault. The pass says nothing about the other ranks, so they are called unsearched, and are not blamed.
class RepeatedFaults {
 public:
  RepeatedFaults(const History& history, HappensBefore& order) : history_(history), order_(order) {}

  // The evidence at this position shows that the two sites are unordered.
  void note(SiteId a, SiteId b, std::size_t evidence);
  // True if the question, which is about these sites, is left to `settle`. Ranks must come one by one.
  bool takes_over(SiteId a, SiteId b, const Question& question);
  // Adds the ranks that were taken over to the findings.
  void settle(std::vector<Evidence>& found) const;

 private:
  struct Repeats {
    std::size_t evidence;
    std::vector<Question> questions;  // One for each rank.
  };

  std::pair<SiteLine, SiteLine> lines_of(SiteId a, SiteId b) const;

  const History& history_;
  HappensBefore& order_;
  std::map<std::pair<SiteLine, SiteLine>, Repeats> by_lines_;
};

}  // namespace rehearse::detail
