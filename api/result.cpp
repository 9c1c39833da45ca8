#include <fmt/core.h>

#include <array>
#include <ostream>

#include "api/internals.h"
#include "base/text.h"
#include "report/explain/explain.h"
#include "report/json.h"
#include "report/text.h"

namespace rehearse {
namespace {

// The inner order is that of a report and may change, so kinds are matched by name.
constexpr std::array<std::string_view, 9> public_kind_names{
    "invalid_schedule", "mismatch",    "hang",   "race", "tick_order",
    "ownership",        "wrong_value", "memory", "crash"};

Kind public_kind(detail::Kind kind) {
  const auto* const name = std::ranges::find(public_kind_names, name_of(kind));
  ENSURE(name != public_kind_names.end());
  return static_cast<Kind>(name - public_kind_names.begin());
}

std::vector<int> public_ranks(const std::vector<detail::Rank>& ranks) {
  std::vector<int> numbers(ranks.size());
  std::ranges::transform(ranks, numbers.begin(), [](detail::Rank rank) { return static_cast<int>(rank); });
  return numbers;
}

Finding public_finding(const detail::Finding& finding) {
  const detail::Explanation told = explain(finding);
  Finding made{.kind = public_kind(finding.kind),
               .severity = same_in<Severity>(finding.severity),
               .message = told.message,
               .ranks = public_ranks(finding.ranks),
               .culprits = public_ranks(finding.culprits)};
  for (const detail::Label& label : told.labels) {
    if (label.place.source) made.locations.push_back(outer(label.place));
  }
  for (const detail::Model model : finding.under) made.under.emplace_back(name_of(model));
  return made;
}

ControlEdge public_edge(const detail::EdgeNeed& need) {
  ControlEdge edge{need.name, outer(need.place)};
  for (const detail::Kind kind : need.properties) edge.needed_for.push_back(public_kind(kind));
  return edge;
}

Timing public_timing(const detail::Timing& timing) {
  Timing made{.makespan = timing.makespan, .bubble = timing.bubble, .is_in_seconds = timing.is_in_seconds};
  for (const detail::Peaks& peaks : timing.ranks) {
    made.peak_live.push_back(peaks.live);
    made.peak_bytes.push_back(peaks.bytes);
  }
  return made;
}

template <class JobResult>
Result public_result(const JobResult& result) {
  Result made{
      .verdict = same_in<Verdict>(result.verdict), .text = as_text(result, {}), .json = as_json(result)};
  std::ranges::transform(result.findings, std::back_inserter(made.findings), public_finding);
  return made;
}

}  // namespace

detail::Kind inner(Kind kind) {
  return named<detail::Kind>(detail::kind_names(),
                             std::string(public_kind_names.at(static_cast<std::size_t>(kind))), "kind");
}

Location outer(const detail::Place& place) {
  return {place.source ? place.source->path() : "", static_cast<int>(place.location.line),
          static_cast<int>(place.location.column)};
}

Result outer(const detail::CheckResult& result) {
  Result made = public_result(result);
  made.trace = result.trace_path.value_or("");
  if (result.shrunk) made.shrunk = result.shrunk->path;
  if (result.edges) std::ranges::transform(*result.edges, std::back_inserter(made.edges), public_edge);
  return made;
}

Result outer(const detail::SimResult& result) {
  Result made = public_result(result);
  made.digest = result.digest;
  made.trace = result.trace_path.value_or("");
  made.timing = public_timing(result.timing);
  return made;
}

Result outer(const detail::RunResult& result) {
  Result made = public_result(result);
  made.digest = result.digest;
  made.trace = result.trace_path.value_or("");
  return made;
}

Result outer(const detail::ReplayResult& result) {
  Result made = public_result(result);
  made.digest = result.digest;
  if (result.shrunk) made.shrunk = result.shrunk->path;
  return made;
}

bool Result::has(Kind kind) const {
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return finding.kind == kind && finding.severity == Severity::error;
  });
}

std::vector<Fetch> Result::fetches_of(int rank, int step) const {
  const auto found = std::ranges::equal_range(fetches, std::pair(step, rank), {}, [](const Fetch& fetch) {
    return std::pair(fetch.step, fetch.rank);
  });
  return {found.begin(), found.end()};
}

const Tensor& Result::fetched(const std::string& name, int rank, int step) const {
  bool is_known = false;
  for (const Fetch& fetch : fetches) {
    if (fetch.name != name) continue;
    if (fetch.rank == rank && fetch.step == step) return fetch.value;
    is_known = true;
  }
  throw InputError(is_known
                       ? fmt::format("rank {} did not fetch {} in step {}", rank, detail::ticked(name), step)
                       : fmt::format("the result has no {}; was it among the `fetches` of the options?",
                                     detail::ticked(name)));
}

std::ostream& operator<<(std::ostream& stream, Verdict verdict) {
  return stream << name_of(same_in<detail::Verdict>(verdict));
}

std::ostream& operator<<(std::ostream& stream, Kind kind) {
  return stream << public_kind_names.at(static_cast<std::size_t>(kind));
}

std::ostream& operator<<(std::ostream& stream, Severity severity) {
  return stream << name_of(same_in<detail::Severity>(severity));
}

std::ostream& operator<<(std::ostream& stream, const Location& location) {
  return stream << detail::printable(location.file) << ':' << location.line << ':' << location.column;
}

std::ostream& operator<<(std::ostream& stream, const Finding& finding) {
  return stream << finding.severity << '[' << finding.kind << "]: " << detail::printable(finding.message);
}

std::ostream& operator<<(std::ostream& stream, const ControlEdge& edge) {
  stream << detail::printable(edge.name) << (edge.needed_for.empty() ? " is redundant" : " is needed for");
  for (const Kind kind : edge.needed_for) stream << ' ' << kind;
  return stream;
}

std::ostream& operator<<(std::ostream& stream, const Fetch& fetch) {
  return stream << detail::ticked(fetch.name) << " on rank " << fetch.rank << " in step " << fetch.step
                << ": " << fetch.value;
}

// On lines of its own, because a report is laid out from the left margin.
std::ostream& operator<<(std::ostream& stream, const Result& result) { return stream << '\n' << result.text; }

}  // namespace rehearse
