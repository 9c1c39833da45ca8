#include "commands/program/kernel_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/place_text.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"

namespace rehearse::detail {
namespace {

bool proves_hang(const Result& result) {
  const auto found = result.checked.properties.find(Kind::hang);
  return found != result.checked.properties.end() && found->second == Coverage::proved;
}

std::set<std::pair<Kind, std::set<Location>>> errors_of(const Result& result) {
  std::set<std::pair<Kind, std::set<Location>>> errors;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::error) errors.emplace(finding.kind, locations_of(finding));
  }
  return errors;
}

}  // namespace

bool may_hide_faults(const Job& job, const Result& result) {
  return result.verdict == Verdict::inconclusive && !job.plan.recording->race_omissions.empty() &&
         !proves_hang(result);
}

bool repeats_errors_of(const Result& other, const Result& result) {
  return std::ranges::includes(errors_of(other), errors_of(result));
}

std::optional<std::string> note_on_doubted_calls(const Result& trusting) {
  if (proves_hang(trusting))
    return "the calls that the program made with the wrong values have no hang or mismatch in any order";
  const auto error = std::ranges::find(trusting.findings, Severity::error, &Finding::severity);
  if (error == trusting.findings.end()) return std::nullopt;
  const std::vector<Place> places = places_of(*error);
  return fmt::format(
      "the wrong values lead to a {}{}, but a run with other values did not, so it is not reported",
      name_of(error->kind),
      places.empty() ? "" : " at " + file_and_line(places[0].source->path(), places[0].location.line));
}

}  // namespace rehearse::detail
