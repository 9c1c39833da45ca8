#include "report/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "plan/causes/cause.h"
#include "report/breakdown.h"
#include "report/excerpt.h"
#include "report/explain/explain.h"
#include "report/explain/words.h"
#include "report/real_run.h"
#include "report/sweep.h"
#include "report/times.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_findings = 8;
constexpr std::size_t most_reasons = 14;

std::string models_text(const std::vector<Model>& models) {
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const Model model : models) names.push_back(ticked(name_of(model)));
  return listed(names);
}

std::string line(std::string_view title, std::string_view text, const Paint& paint) {
  return fmt::format("{} {}\n", paint.bold(fmt::format("{}:", title)), paint.plain(text));
}

// Empty where it would only repeat the `checked` line.
std::string models_note(const Finding& finding, const std::vector<Model>& checked) {
  std::vector<Model> spared = checked;
  for (const Model model : finding.under) std::erase(spared, model);
  const bool has_happened = finding.kind == Kind::crash || cause_if<causes::FullDevice>(finding);
  if (checked.size() <= 1 || finding.kind == Kind::invalid_schedule || has_happened) return {};
  if (spared.empty()) return "occurs under every checked model";
  std::string note =
      fmt::format("occurs under {}, not under {}", models_text(finding.under), models_text(spared));
  const bool needs_rendezvous = finding.under[0] == Model::unbuffered && spared[0] == Model::buffered;
  if (finding.kind == Kind::hang && needs_rendezvous) note += "; small messages may hide it";
  if (finding.severity == Severity::warning) note += "; --strict makes it an error";
  return note;
}

// A long cycle keeps its two ends.
std::vector<std::string> abridged(std::vector<std::string> reasons) {
  if (reasons.size() <= most_reasons) return reasons;
  const std::size_t left_out = reasons.size() - most_reasons + 1;
  const auto gap = reasons.erase(reasons.begin() + most_reasons - 4, reasons.end() - 3);
  reasons.insert(gap, fmt::format("... {} ...", counted(left_out, "more link")));
  return reasons;
}

std::string finding_text(const Finding& finding, const Result& result, const Paint& paint) {
  const Explanation told = explain(finding, result.dialect);
  const std::string title = fmt::format("{}[{}]", name_of(finding.severity), name_of(finding.kind));
  std::string text = (finding.severity == Severity::error ? paint.red(title) : paint.yellow(title)) +
                     paint.bold(": " + told.message) + "\n" + excerpt(told.labels, paint);
  for (const std::string& reason : abridged(told.reasons)) {
    text += fmt::format("{} {}\n", paint.blue(margin_of(told.labels) + " ="), paint.plain(reason));
  }
  for (const std::string& note : notes_on(finding, told, result.checked)) text += line("note", note, paint);
  if (!told.help.empty()) text += line("help", told.help, paint);
  return text;
}

std::string scope_text(const Checked& checked) {
  // Logs of a real job are read as they are, under no model.
  if (checked.models.empty()) {
    return fmt::format("{}, {}; {}", counted(checked.ranks, "rank"), counted(checked.tasks, "logged call"),
                       name_of(checked.backend));
  }
  std::string text = fmt::format("{}, {}, {}", counted(checked.ranks, "rank"), counted(checked.tasks, "task"),
                                 counted(checked.steps, "step"));
  if (checked.covers_every_step) text += " (which stand for any number)";
  if (checked.pick_combinations > 1)
    text += ", " + counted(checked.pick_combinations, "combination") + " of picks";
  const Effort& search = checked.search;
  if (search.states > 0) text += ", " + counted(search.states, "state") + " with a choice of turns";
  if (search.random_runs > 0) text += ", " + counted(search.random_runs, "random run");
  return fmt::format("{}; {} under {}", text, name_of(checked.backend), models_text(checked.models));
}

std::string properties_text(const Checked& checked) {
  std::string text;
  for (const Coverage coverage :
       {Coverage::violated, Coverage::proved, Coverage::sampled, Coverage::skipped}) {
    std::string kinds;
    for (const auto& [kind, own] : checked.properties) {
      if (own == coverage) kinds += (kinds.empty() ? "" : ", ") + std::string(name_of(kind));
    }
    if (!kinds.empty()) text += fmt::format("{}{} {}", text.empty() ? "" : "; ", name_of(coverage), kinds);
  }
  return text;
}

// Each rank's figure if they fit on a line, else the largest.
std::string peaks_text(const std::vector<Peaks>& ranks, std::uint64_t Peaks::*figure) {
  constexpr std::size_t most_listed = 16;
  if (ranks.size() > most_listed) {
    const auto largest = std::ranges::max_element(ranks, {}, figure);
    return fmt::format("at most {}, on rank {}", with_commas(*largest.*figure), largest - ranks.begin());
  }
  std::string text;
  for (const Peaks& peaks : ranks) text += (text.empty() ? "" : " ") + std::to_string(peaks.*figure);
  return text;
}

std::string device_peaks_text(const std::vector<DevicePeaks>& ranks, const Paint& paint) {
  const auto largest = std::ranges::max_element(ranks, {}, &DevicePeaks::allocated);
  if (largest == ranks.end() || largest->allocated == 0) return {};
  return line("peak GPU memory",
              fmt::format("{} allocated and {} reserved, on rank {}", binary_size_text(largest->allocated),
                          binary_size_text(largest->reserved), largest - ranks.begin()),
              paint);
}

std::string fault_costs_text(const Timing& timing, const Paint& paint) {
  if (timing.faults.empty()) return {};
  std::string text =
      line("makespan without faults", time_text(timing.makespan_without_faults, timing.is_in_seconds), paint);
  for (const FaultCost& cost : timing.faults) {
    const std::string effect =
        cost.added == 0 ? "does not lengthen the makespan"
                        : fmt::format("{} the makespan by {}", cost.added > 0 ? "lengthens" : "shortens",
                                      time_text(std::abs(cost.added), timing.is_in_seconds));
    text += line("fault", text_of(cost.fault) + ", which " + effect, paint);
  }
  if (timing.makespan > timing.makespan_without_faults &&
      std::ranges::none_of(timing.faults, [](const FaultCost& cost) { return cost.added > 0; })) {
    text += line("note", "these faults hide each other, so ending any one of them gains nothing", paint);
  }
  return text;
}

std::string timing_text(const Timing& timing, const Paint& paint) {
  return line("makespan", time_text(timing.makespan, timing.is_in_seconds), paint) +
         fault_costs_text(timing, paint) +
         line("bubble", fmt::format("{:.1f}%", 100 * timing.bubble), paint) +
         line("peak live activations", peaks_text(timing.ranks, &Peaks::live), paint) +
         line("peak bytes", peaks_text(timing.ranks, &Peaks::bytes), paint) +
         (timing.breakdown ? breakdown_text(timing, paint) : "") +
         (timing.critical_path ? as_text(*timing.critical_path, timing.is_in_seconds, paint) : "");
}

std::string edges_text(const std::vector<EdgeNeed>& edges, const Paint& paint) {
  std::string text;
  std::size_t redundant = 0;
  for (const EdgeNeed& edge : edges) {
    std::vector<std::string> kinds;
    kinds.reserve(edge.properties.size());
    for (const Kind kind : edge.properties) kinds.emplace_back(name_of(kind));
    redundant += kinds.empty() ? 1 : 0;
    const std::uint32_t row = edge.place.location.line;  // The compiler's own edges have none.
    text += fmt::format(
        "{} {}\n", kinds.empty() ? paint.green("redundant") : paint.bold("needed   "),
        paint.plain(fmt::format("{} ({}{}){}", edge.name, row > 0 ? fmt::format("line {}, ", row) : "",
                                ranks_text(edge.ranks), kinds.empty() ? "" : ", for " + listed(kinds))));
    if (edge.first_error)
      text += paint.plain("          without it, " + explain(*edge.first_error).message) + "\n";
  }
  return text +
         line("edges",
              fmt::format("{} needed, {} redundant{}", edges.size() - redundant, redundant,
                          redundant > 1 ? "; each of those can go alone, so drop one and check again" : ""),
              paint);
}

std::string shrunk_line(const std::optional<Shrinkage>& shrunk, const Paint& paint) {
  if (!shrunk) return {};
  return line("shrunk",
              fmt::format("from {} on {} to {} on {}: rehearse check {}",
                          counted(shrunk->tasks_before, "task"), counted(shrunk->ranks_before, "rank"),
                          with_commas(shrunk->tasks), with_commas(shrunk->ranks), shell_word(shrunk->path)),
              paint);
}

std::string replay_line(const std::optional<std::string>& trace_path, const Paint& paint) {
  return trace_path ? line("replay", "rehearse replay " + shell_word(*trace_path), paint) : "";
}

// A command's own figures follow the findings, and the lines on its files come just before the verdict.
std::string report_text(const Result& result, std::string_view figures, std::string_view files,
                        const Paint& paint) {
  std::string text = findings_text(result, paint);
  text += figures;
  text += device_peaks_text(result.device_peaks, paint);
  for (const std::string& note : notes_of(result)) text += line("note", note, paint);
  if (result.checked.ranks > 0) {  // Else the budget ran out before there was a plan.
    text += line("checked", scope_text(result.checked), paint) +
            line("properties", properties_text(result.checked), paint);
  }
  text += files;
  return fmt::format("{}{} {} ({})\n", text, paint.bold("verdict:"), verdict_text(result.verdict, paint),
                     meaning_of_verdict(result));
}

}  // namespace

std::string findings_text(const Result& result, const Paint& paint) {
  std::string text;
  for (const Finding& finding :
       std::span(result.findings).first(std::min(result.findings.size(), most_findings))) {
    text += finding_text(finding, result, paint) + "\n";
  }
  if (result.findings.size() > most_findings) {
    text += line(
        "note",
        counted(result.findings.size() - most_findings, "more finding") + " not shown; --json has them all",
        paint);
  }
  return text;
}

std::vector<std::string> notes_on(const Finding& finding, const Explanation& told, const Checked& checked) {
  std::vector<std::string> notes = told.notes;
  if (std::string note = models_note(finding, checked.models); !note.empty())
    notes.push_back(std::move(note));
  return notes;
}

std::string as_text(const Result& result, const Paint& paint) { return report_text(result, "", "", paint); }

std::string as_text(const CheckResult& result, const Paint& paint) {
  return report_text(
      result, sweep_text(result.sweep, false, paint) + (result.edges ? edges_text(*result.edges, paint) : ""),
      shrunk_line(result.shrunk, paint) + replay_line(result.trace_path, paint), paint);
}

std::string as_text(const SimResult& result, const Paint& paint) {
  return report_text(
      result,
      sweep_text(result.sweep, result.timing.is_in_seconds, paint) + timing_text(result.timing, paint),
      line("digest", result.digest, paint) + replay_line(result.trace_path, paint), paint);
}

std::string as_text(const RunResult& result, const Paint& paint) {
  if (result.real) return report_text(result, as_text(*result.real, paint), "", paint);
  return report_text(result, "", line("digest", result.digest, paint) + replay_line(result.trace_path, paint),
                     paint);
}

std::string as_text(const ReplayResult& result, const Paint& paint) {
  return report_text(result, "", line("digest", result.digest, paint) + shrunk_line(result.shrunk, paint),
                     paint);
}

std::string verdict_text(Verdict verdict, const Paint& paint) {
  if (verdict == Verdict::violated) return paint.red(name_of(verdict));
  return verdict == Verdict::inconclusive ? paint.yellow(name_of(verdict)) : paint.green(name_of(verdict));
}

std::string as_text(const InputError& error, const Paint& paint) {
  std::string headline = fmt::format("{} {}\n", paint.red("error:"), paint.bold(error.what()));
  if (error.place().location.line == 0) return headline;
  const Label label{error.place(), ""};
  const std::string lines = excerpt({&label, 1}, paint);
  return headline + lines.substr(lines.find('\n') + 1);  // The headline already names the place.
}

}  // namespace rehearse::detail
