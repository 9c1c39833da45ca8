#pragma once

#include <map>
#include <set>
#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// Gathers the findings of many runs. Those of one kind that point at the same places are one finding, however
// many ranks, picks and models show it.
class Findings {
 public:
  // `gravity` is that of the model. A finding is a warning only if every model that shows it is one.
  void add(Finding finding, Model model, Severity gravity, std::span<const Pick> picks);

  // Errors first, then causes before their usual consequences.
  std::vector<Finding> sorted() const;

 private:
  struct Entry {
    Finding finding;
    std::set<Model> models;
    std::set<Rank> ranks;
    std::set<Rank> culprits;
  };

  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> positions_;
};

}  // namespace rehearse::detail
