#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "plan/causes/recorded.h"
#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// Judges what a log says of values: the digests of copies, and the comparison with a run on one rank.
class RecordedValues {
 public:
  explicit RecordedValues(const Declarations& declared) : declared_(declared) {}

  // Ranks come in order.
  void add(Rank rank, const Replica& copy);
  void add(const ReferenceResult& comparison);

  // All that `findings` asks the place of.
  std::vector<StackId> stacks() const;
  std::vector<Finding> findings(const std::function<Place(StackId)>& place_of) const;
  const ValueChecks& checks() const { return checks_; }

 private:
  struct History {
    Rank rank;
    Replica copy;
    std::vector<StackId> stacks;     // Of its steps.
    std::set<std::uint64_t> states;  // Each digest that the parameter has had.
    bool is_compared = false;

    // The first step that leaves this copy as the other never is.
    std::optional<std::size_t> departure_from(const History& other) const;
  };
  struct Parting {
    causes::DifferingCopies cause;
    StackId stack;
    std::uint64_t key;
    std::set<std::uint64_t> keys;  // Of all parameters that part at that step.
  };

  void compare(const History& first, const History& own);

  const Declarations& declared_;
  std::map<std::uint64_t, History> firsts_;  // By key, of the lowest rank.
  std::optional<Parting> parting_;           // The earliest.
  std::optional<causes::UnlikeOneRank> difference_;
  StackId stack_of_difference_ = none<StackId>;
  ValueChecks checks_;
};

}  // namespace rehearse::detail::call_log
