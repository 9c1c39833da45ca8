#include "report/times.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "report/columns.h"
#include "report/explain/words.h"
#include "report/text.h"

namespace rehearse::detail {
namespace {

std::string table_text(const std::vector<Cells>& rows, std::string_view sides, std::string_view margin,
                       const Paint& paint) {
  std::string text;
  for (const std::string& line : in_columns(rows, sides))
    text += fmt::format("{}{}\n", margin, text.empty() ? paint.bold(line) : line);
  return text;
}

std::string tasks_text(const CriticalPath::Leg& leg) {
  std::string first = text_of(leg.first);
  const std::string last = text_of(leg.last);
  if (leg.tasks == 1) return first;
  if (first == last) return fmt::format("{} ({})", first, counted(leg.tasks, "task"));
  return fmt::format("{} to {} ({})", first, last, counted(leg.tasks, "task"));
}

std::string verdict_and_errors(const Result& result) {
  std::set<Kind> errors;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::error) errors.insert(finding.kind);
  }
  std::string text(name_of(result.verdict));
  for (const Kind kind : errors) text += fmt::format(" {}", name_of(kind));
  return text;
}

// Only a run that is right can be the fastest, and seconds cannot be compared with costs.
std::string ratio_text(const SimResult& result, std::span<const ComparedFile> files) {
  const Timing& own = result.timing;
  double least = own.makespan;
  for (const ComparedFile& file : files) {
    const Timing& other = file.result.timing;
    if (other.is_in_seconds != own.is_in_seconds) return "-";
    if (file.result.verdict != Verdict::violated) least = std::min(least, other.makespan);
  }
  return result.verdict == Verdict::violated || least == 0 ? "-"
                                                           : fmt::format("{:.2f}", own.makespan / least);
}

std::string largest_text(const Timing& timing, std::uint64_t Peaks::*figure) {
  return with_commas(std::ranges::max(timing.ranks, {}, figure).*figure);
}

}  // namespace

std::string time_text(double time, bool is_in_seconds) {
  return is_in_seconds ? quantity_text(time, Quantity::time, 5) : fmt::format("{:.10g}", time);
}

std::string as_text(const CriticalPath& path, bool is_in_seconds, const Paint& paint) {
  constexpr std::size_t most_shown = 8;
  if (path.legs.empty()) return {};
  const auto time = [=](double value) { return time_text(value, is_in_seconds); };
  std::string summary =
      fmt::format("{} in compute, {} in transfers", time(path.compute), time(path.transfer));
  if (path.delay > 0) summary += fmt::format(", {} in delays", time(path.delay));
  if (path.leg_count > most_shown)
    summary += fmt::format("; the {} longest of its {}", most_shown, counted(path.leg_count, "leg"));
  std::vector<CriticalPath::Leg> legs = path.legs;
  keep_longest(legs, most_shown);
  std::vector<Cells> rows{{"from", "for", "rank", "kind", "tasks"}};
  for (const CriticalPath::Leg& leg : legs) {
    rows.push_back({time(leg.start), time(leg.end - leg.start), std::to_string(index(leg.rank)),
                    std::string(name_of(leg.kind)), printable(tasks_text(leg))});
  }
  return fmt::format("{} {}\n{}", paint.bold("critical path:"), summary,
                     table_text(rows, ">>><<", "  ", paint));
}

Verdict worst_verdict(std::span<const ComparedFile> files) {
  for (const Verdict verdict : {Verdict::violated, Verdict::inconclusive}) {
    if (std::ranges::any_of(files, [&](const ComparedFile& file) { return file.result.verdict == verdict; }))
      return verdict;
  }
  return Verdict::passed;
}

std::string as_text(std::span<const ComparedFile> files, const Paint& paint) {
  std::vector<Cells> rows{
      {"file", "ranks", "makespan", "ratio", "in transfers", "bubble", "peak live", "peak bytes", "verdict"}};
  for (const auto& [path, result] : files) {
    const Timing& timing = result.timing;
    const CriticalPath* critical = timing.critical_path.get();
    rows.push_back({printable(path), with_commas(result.checked.ranks),
                    time_text(timing.makespan, timing.is_in_seconds), ratio_text(result, files),
                    critical ? time_text(critical->transfer, timing.is_in_seconds) : "-",
                    fmt::format("{:.1f}%", 100 * timing.bubble), largest_text(timing, &Peaks::live),
                    largest_text(timing, &Peaks::bytes), verdict_and_errors(result)});
  }
  std::string text = table_text(rows, "<>>>>>>><", "", paint);
  const Verdict verdict = worst_verdict(files);
  if (verdict != Verdict::passed)
    text += paint.bold("note:") + " give `sim` one file to see its whole report\n";
  return fmt::format(
      "{}{} {} (the worst of one order of each file; its own report says whether values were checked)\n",
      text, paint.bold("verdict:"), verdict_text(verdict, paint));
}

}  // namespace rehearse::detail
