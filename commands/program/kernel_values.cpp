#include "commands/program/kernel_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/place_text.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

bool proves_hang(const Result& result) {
  const auto found = result.checked.properties.find(Kind::hang);
  return found != result.checked.properties.end() && found->second == Coverage::proved;
}

std::set<std::vector<std::string>> errors_of(const Result& result) {
  std::set<std::vector<std::string>> errors;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::error) continue;
    const Explanation explanation = explain(finding);
    std::vector<std::string> words = explanation.reasons;
    words.push_back(explanation.message);
    for (const Label& label : explanation.labels) words.push_back(label.text);
    errors.insert(std::move(words));
  }
  return errors;
}

std::vector<std::ptrdiff_t> calls_by_rank(const Plan& plan) {
  std::vector<std::ptrdiff_t> counts;
  for (const RankPlan& rank : plan.ranks) counts.push_back(std::ranges::count_if(rank.tasks, &Task::is_call));
  return counts;
}

}  // namespace

bool may_hide_faults(const Job& job, const Result& result) {
  return result.verdict == Verdict::inconclusive && !job.plan.recording->race_omissions.empty() &&
         !proves_hang(result);
}

bool fail_alike(const Job& job, const Result& result, const Job& other_job, const Result& other_result) {
  return calls_by_rank(job.plan) == calls_by_rank(other_job.plan) &&
         errors_of(result) == errors_of(other_result);
}

std::optional<std::string> note_on_doubted_calls(const Result& trusting) {
  if (proves_hang(trusting))
    return "the calls that the program made with the wrong values have no hang or mismatch in any order";
  const auto error = std::ranges::find(trusting.findings, Severity::error, &Finding::severity);
  if (error == trusting.findings.end()) return std::nullopt;
  const std::vector<Place> places = places_of(*error);
  return fmt::format(
      "the wrong values lead to a {}{}, but a run with other values went otherwise, so it is not reported",
      name_of(error->kind),
      places.empty() ? "" : " at " + file_and_line(places[0].source->path(), places[0].location.line));
}

}  // namespace rehearse::detail
