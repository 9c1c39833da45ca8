#include "checker/order/repeated_faults.h"

#include <algorithm>

namespace rehearse::detail {

void RepeatedFaults::note(SiteId a, SiteId b, std::size_t evidence) {
  by_lines_.try_emplace(lines_of(a, b), Repeats{evidence});
}

bool RepeatedFaults::takes_over(SiteId a, SiteId b, const Question& question) {
  // A small job is searched in full.
  constexpr std::uint64_t least_work = 200'000;
  if (order_.work_across_ranks() < least_work + 2 * history_.acts.size()) return false;
  const auto known = by_lines_.find(lines_of(a, b));
  if (known == by_lines_.end()) return false;
  std::vector<Question>& questions = known->second.questions;
  const Rank rank = history_.acts[question.later].rank;
  if (questions.empty() || history_.acts[questions.back().later].rank != rank) questions.push_back(question);
  return true;
}

void RepeatedFaults::settle(std::vector<Evidence>& found) const {
  // Each takes as long as the run.
  constexpr int most_passes = 16;
  int passes = 0;
  for (const auto& [lines, repeats] : by_lines_) {
    if (repeats.questions.empty()) continue;
    const std::vector<bool> is_shown = ++passes <= most_passes ? order_.surely_unordered(repeats.questions)
                                                               : std::vector<bool>(repeats.questions.size());
    Finding again = found.at(repeats.evidence).finding;
    again.culprits.clear();
    for (std::size_t i = 0; i < is_shown.size(); ++i)
      (is_shown[i] ? again.culprits : again.unsearched)
          .push_back(history_.acts[repeats.questions[i].later].rank);
    again.ranks = again.culprits;
    found.push_back({std::move(again), found[repeats.evidence].put_off});
  }
}

std::pair<SiteLine, SiteLine> RepeatedFaults::lines_of(SiteId a, SiteId b) const {
  const SiteLine first = line_of(history_.plan, a);
  const SiteLine second = line_of(history_.plan, b);
  return std::minmax(first, second);
}

}  // namespace rehearse::detail
