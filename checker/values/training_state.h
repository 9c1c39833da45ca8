#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/reference.h"
#include "plan/causes/values.h"
#include "runtime/data/memory.h"

namespace rehearse::detail {

// Compares what a finished run has left in its variables, and the gradients that last updated them, with the
// eager reference, and each copy with the first.
class StateJudge {
 public:
  // The job must outlive it.
  explicit StateJudge(const Job& job) : job_(job), found_{job.plan.steps} {}

  // `values` are those of `state_of` the rank, and the reference is at the last step.
  void add(Rank rank, std::span<const LastValue> values, GraphReference& reference);

  const causes::DifferingState& found() const { return found_; }
  const std::set<Rank>& wrong_ranks() const { return wrong_ranks_; }
  // Each names variables for which a match shows little. They are complete once every rank has been added.
  std::set<std::string> not_finite() const;
  const std::set<std::string>& lost_in_rounding() const { return lost_in_rounding_; }
  std::set<std::string> not_held() const;

 private:
  struct FirstCopy {
    Rank rank;
    Tensor value;
  };

  void judge(Rank rank, const StatePart& part, const Tensor& value, GraphReference& reference);
  void refute(Rank rank, const StatePart& part, std::optional<Rank> other_copy,
              const StateComparison& comparison);
  causes::StateName name_for(const StatePart& part) const;

  const Job& job_;
  causes::DifferingState found_;
  std::set<Rank> wrong_ranks_;
  std::map<std::pair<NodeId, Box>, FirstCopy> first_copies_;
  std::map<NodeId, std::set<Box>> boxes_held_;
  std::map<std::string, bool> has_finite_element_;
  std::set<std::string> lost_in_rounding_;
};

}  // namespace rehearse::detail
