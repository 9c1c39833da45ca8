#include "plan/schedule/faults.h"

#include "plan/causes/cause.h"

namespace rehearse::detail {

void ScheduleFaults::add(causes::BrokenRule broken) {
  constexpr std::size_t most_named = 5;
  const Action action = broken.action;
  const auto [position, is_new] = positions_.try_emplace({broken.rule, action.verb}, folds_.size());
  if (is_new) {
    broken.source = schedule_.source;
    folds_.push_back({std::move(broken)});
  }
  Fold& fold = folds_[position->second];
  if (!is_new && ++fold.first.repeats <= most_named) fold.first.first_repeats.push_back(action);
  fold.ranks.insert(schedule_.owners[action.stage]);
}

std::vector<Finding> ScheduleFaults::findings() && {
  using Rule = causes::BrokenRule::Rule;
  std::vector<Finding> found;
  for (auto& [first, ranks] : folds_) {
    const bool is_harmless = first.rule == Rule::recomputed || first.rule == Rule::no_receiver ||
                             first.rule == Rule::resharded || first.rule == Rule::not_yet_unsharded;
    found.push_back({.kind = Kind::invalid_schedule,
                     .severity = is_harmless ? Severity::warning : Severity::error,
                     .cause = because(std::move(first)),
                     .ranks = {ranks.begin(), ranks.end()},
                     .culprits = {ranks.begin(), ranks.end()}});
  }
  return found;
}

}  // namespace rehearse::detail
