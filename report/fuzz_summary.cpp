#include "report/fuzz_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <vector>

#include "report/text.h"

namespace rehearse::detail {
namespace {

// Infinity for what is no number.
double number_or_infinity(const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = error == std::errc() && end == text.data() + text.size() && !std::isnan(number);
  return is_number ? number : std::numeric_limits<double>::infinity();
}

// "1-8, 12 and 16"
std::string values_text(const std::set<std::string>& values) {
  constexpr std::size_t most_parts = 8;
  const std::vector<std::string> sorted = in_rising_order(values);
  const auto follows = [&](std::size_t i) {
    return sorted[i].find_first_not_of("0123456789") == std::string::npos &&
           number_or_infinity(sorted[i]) == number_or_infinity(sorted[i - 1]) + 1;
  };
  std::vector<std::string> parts;
  for (std::size_t first = 0, end = 1; first < sorted.size(); first = end++) {
    while (end < sorted.size() && follows(end)) ++end;
    parts.push_back(end - first == 1 ? sorted[first] : sorted[first] + "-" + sorted[end - 1]);
  }
  if (parts.size() <= most_parts) return listed(parts);
  return fmt::format("{} from {} to {}", counted(sorted.size(), "value"), sorted.front(), sorted.back());
}

std::string headed(std::string_view heading, const std::string& text, const Paint& paint) {
  return fmt::format("{} {}\n", paint.bold(fmt::format("{}:", heading)), paint.plain(text));
}

std::string tried_text(const FuzzSummary::Variants& variants, const Paint& paint) {
  constexpr std::size_t most_lines = 12;
  std::string text;
  for (const auto& [name, values] : variants.params)
    text += headed("tried", fmt::format("{} = {}", name, values_text(values)), paint);
  if (variants.depths.size() > most_lines) {
    text += headed("tried", "other depths on " + counted(variants.depths.size(), "line"), paint);
  } else {
    for (const auto& [number, depths] : variants.depths) {
      std::set<std::string> values;
      for (const std::uint32_t depth : depths) values.insert(std::to_string(depth));
      text += headed("tried", fmt::format("depth {} on line {}", values_text(values), number), paint);
    }
  }
  if (variants.with_other_costs > 0)
    text += headed("tried", "other costs in " + counted(variants.with_other_costs, "run"), paint);
  if (variants.with_delays > 0)
    text += headed("tried", "delays in " + counted(variants.with_delays, "run"), paint);
  return text;
}

std::string refusals_text(const FuzzSummary::Variants& variants, const Paint& paint) {
  constexpr std::size_t most_refusals = 5;
  std::vector<FuzzSummary::Refusal> refusals;
  refusals.reserve(variants.refusals.size());
  for (const auto& [location, refusal] : variants.refusals) refusals.push_back(refusal);
  std::ranges::stable_sort(refusals, std::greater{}, &FuzzSummary::Refusal::count);
  refusals.resize(std::min(refusals.size(), most_refusals));
  std::string text;
  for (const auto& [count, params, message] : refusals) {
    const std::string example = params.empty() ? "" : ", such as " + listed(params);
    text += headed("refused", fmt::format("{}{}: {}", counted(count, "variant"), example, message), paint);
  }
  return text;
}

std::string failing_variant_text(const FuzzSummary::Failure& failure, std::uint64_t seed,
                                 const Paint& paint) {
  const CheckResult& result = failure.result.value();
  std::string text = findings_text(result, paint);
  text += failure.changes.empty() ? headed("fails", "as it is written", paint)
                                  : headed("fails with", listed(failure.changes), paint);
  if (failure.refutes_a_proof) {
    text += headed("note", "`check` proves this variant, so this is a bug in rehearse", paint);
  } else if (failure.needs_another_depth) {
    text += headed(
        "help", "if the job need not work at other depths, hold them with --vary params,costs,faults", paint);
  } else if (!failure.changes.empty()) {
    text += headed("help",
                   "if the job need not work so, `assert` that in its script, or narrow the variants with "
                   "--set, --sweep or --vary",
                   paint);
  }
  text += headed("to repeat it",
                 failure.command.empty() ? fmt::format("add --seed {} --case {}", seed, failure.number)
                                         : failure.command,
                 paint);
  if (!failure.path.empty()) text += headed("saved", failure.path, paint);
  if (result.trace_path) text += headed("replay", "rehearse replay " + shell_word(*result.trace_path), paint);
  return text;
}

std::string variants_text(const FuzzSummary& summary, const Paint& paint) {
  const FuzzSummary::Variants& variants = summary.variants.value();
  std::vector<std::string> outcomes;
  const auto add = [&](std::uint64_t count, std::string_view outcome) {
    if (count > 0) outcomes.push_back(fmt::format("{} {}", with_commas(count), outcome));
  };
  add(variants.proved, variants.are_real ? "passed on real ranks" : "proved");
  add(variants.undecided, "inconclusive");
  add(variants.refused(), "refused");
  add(summary.failure ? 1 : 0, "violated");
  std::string text = summary.failure ? failing_variant_text(*summary.failure, summary.seed, paint)
                                     : tried_text(variants, paint) + refusals_text(variants, paint);
  if (!summary.failure && !variants.are_real && variants.undecided == 0 && variants.params.empty() &&
      variants.depths.empty())
    text += headed("note",
                   "no other params or depths were checked, so this says no more than `check`, whose proof "
                   "covers every timing",
                   paint);
  text += headed(
      "cases",
      fmt::format("{}, from seed {}: {}", counted(summary.runs(), "variant"), summary.seed, listed(outcomes)),
      paint);
  return fmt::format("{}{} {} ({})\n", text, paint.bold("verdict:"), verdict_text(summary.verdict(), paint),
                     summary.failure ? "an error was found"
                     : summary.verdict() == Verdict::passed
                         ? "no error in these variants"
                         : "no error was found, but no variant was decided");
}

}  // namespace

std::vector<std::string> in_rising_order(const std::set<std::string>& values) {
  std::vector<std::string> sorted(values.begin(), values.end());
  std::ranges::stable_sort(sorted, {}, number_or_infinity);
  return sorted;
}

std::uint64_t FuzzSummary::Variants::refused() const {
  std::uint64_t count = 0;
  for (const auto& [location, refusal] : refusals) count += refusal.count;
  return count;
}

Verdict FuzzSummary::verdict() const {
  if (failure) return Verdict::violated;
  return variants && variants->proved == 0 ? Verdict::inconclusive : Verdict::passed;
}

std::uint64_t FuzzSummary::runs() const {
  std::uint64_t runs = 0;
  for (const auto& [family, count] : cases) runs += count;
  return runs;
}

std::string as_text(const FuzzSummary& summary, const Paint& paint) {
  constexpr std::size_t longest_shown = 3000;
  if (summary.variants) return variants_text(summary, paint);
  std::string text;
  if (const auto& failure = summary.failure) {
    text += fmt::format("{} case {} breaks this property: {}\n  {}\n", paint.red("error:"), failure->number,
                        paint.bold(failure->property), paint.plain(failure->message));
    for (std::string_view rest = failure->text; failure->text.size() <= longest_shown && !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size() - 1);
      text += paint.blue("  | ") + paint.plain(rest.substr(0, end)) + "\n";
      rest.remove_prefix(end + 1);
    }
    if (!failure->path.empty())
      text += fmt::format("{} {}\n", paint.bold("saved:"), paint.plain(failure->path));
    text += fmt::format("{} add --seed {} --case {}\n\n", paint.bold("to repeat it:"), summary.seed,
                        failure->number);
  }
  for (const auto& [property, count] : summary.properties)
    text += fmt::format("{:>10}  {}\n", with_commas(count), property);
  std::vector<std::string> families;
  families.reserve(summary.cases.size());
  for (const auto& [family, count] : summary.cases) families.push_back(counted(count, family));
  return fmt::format(
      "{}{} {}, from seed {}\n{} {} (for these cases and properties, which test rehearse itself)\n", text,
      paint.bold("cases:"), listed(families), summary.seed, paint.bold("verdict:"),
      summary.failure ? paint.red("violated") : paint.green("passed"));
}

}  // namespace rehearse::detail
