#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>
#include <tuple>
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
  // Findings that are equal in this are one.
  struct Identity {
    Kind kind;
    // A reader can have several things to say about one place, which these tell apart.
    std::tuple<std::size_t, std::uint32_t, std::uint32_t> rule;
    std::string stated;
    // File, line and column, and then any file and line of a library below that.
    std::set<std::tuple<std::string, std::uint32_t, std::uint32_t, std::string, std::uint32_t>> places;

    auto operator<=>(const Identity&) const = default;
  };
  struct Entry {
    Finding finding;
    std::set<Model> models;
    std::set<Rank> ranks;
    std::set<Rank> culprits;
    std::set<Rank> unsearched;
  };

  static Identity identity_of(const Finding& finding);

  std::vector<Entry> entries_;
  std::map<Identity, std::size_t> positions_;
};

}  // namespace rehearse::detail
