#include "commands/sweep.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

constexpr std::uint64_t most_settings = 100'000;

InputError too_many_settings() {
  return InputError(fmt::format("--sweep can have {} settings at most", with_commas(most_settings)));
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::uint64_t count_settings(std::span<const Sweep> sweeps) {
  std::uint64_t count = 1;
  for (const Sweep& sweep : sweeps) {
    if (std::ranges::count(sweeps, sweep.name, &Sweep::name) > 1)
      throw InputError(fmt::format("--sweep names {} twice", ticked(sweep.name)));
    count *= sweep.values.size();
    if (count > most_settings) throw too_many_settings();
  }
  return count;
}

SweepRow setting_at(std::span<const Sweep> sweeps, std::uint64_t position) {
  SweepRow row;
  for (auto sweep = sweeps.rbegin(); sweep != sweeps.rend(); position /= sweep++->values.size())
    row.params.emplace(row.params.begin(), sweep->name, sweep->values[position % sweep->values.size()]);
  return row;
}

int badness_of(const Result& result) {
  if (result.verdict == Verdict::violated) return 3;
  return result.verdict == Verdict::inconclusive ? 2 : result.findings.empty() ? 0 : 1;
}

// Each kind of fault is shown once, at the first setting that has it.
void add_new_kinds(std::vector<Finding>& shown, const Result& result, const SweepRow& row) {
  const std::vector<Finding> before = shown;
  for (Finding finding : result.findings) {
    const bool is_known = std::ranges::any_of(before, [&](const Finding& other) {
      return other.kind == finding.kind && other.severity <= finding.severity;
    });
    if (is_known) continue;
    finding.setting = row.text();
    shown.push_back(std::move(finding));
  }
}

}  // namespace

Sweep sweep_of(const std::string& name, const std::string& values) {
  Sweep sweep{name};
  const auto refusal = [&] {
    return InputError(
        fmt::format("--sweep needs a rising range of whole numbers or a list, as in `n=2..8` or "
                    "`n=2,4,8`, not {}",
                    ticked(name + "=" + values)));
  };
  if (const std::size_t dots = values.find(".."); dots != std::string::npos) {
    const auto first = integer_in(std::string_view(values).substr(0, dots));
    const auto last = integer_in(std::string_view(values).substr(dots + 2));
    if (!first || !last || *first > *last) throw refusal();
    const std::uint64_t span = static_cast<std::uint64_t>(*last) - static_cast<std::uint64_t>(*first);
    if (span >= most_settings) throw too_many_settings();
    for (std::int64_t i = 0; i <= static_cast<std::int64_t>(span); ++i)
      sweep.values.push_back(std::to_string(*first + i));
    return sweep;
  }
  for (std::size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
    end = values.find(',', begin);
    if (sweep.values.emplace_back(values.substr(begin, end - begin)).empty()) throw refusal();
  }
  if (std::ranges::all_of(sweep.values,
                          [](const std::string& value) { return integer_in(value).has_value(); }))
    std::ranges::sort(sweep.values, {}, [](const std::string& value) { return *integer_in(value); });
  return sweep;
}

template <class JobResult>
JobResult swept(std::span<const Sweep> sweeps, const ReadOptions& read,
                const std::function<JobResult(const ReadOptions&, bool has_failed)>& job) {
  if (sweeps.empty()) return job(read, false);
  for (const auto& [name, value] : read.params) {
    if (std::ranges::count(sweeps, name, &Sweep::name) > 0)
      throw InputError(fmt::format("--set and --sweep both name {}", ticked(name)));
  }
  std::optional<JobResult> worst;
  std::vector<Finding> findings;
  std::vector<SweepRow> rows;
  ReadOptions own = read;
  for (std::uint64_t position = 0, count = count_settings(sweeps); position < count; ++position) {
    SweepRow& row = rows.emplace_back(setting_at(sweeps, position));
    own.params = read.params;
    own.params.insert(own.params.end(), row.params.begin(), row.params.end());
    JobResult result;
    try {
      result = job(own, worst && worst->verdict == Verdict::violated);
    } catch (const InputError& error) {
      // A reader knows these params only as if they had been set.
      const bool is_own = std::ranges::any_of(
          sweeps, [&](const Sweep& sweep) { return error.cause().starts_with("--set " + sweep.name + "="); });
      const std::string cause = is_own ? error.cause().substr(error.cause().find(": ") + 2) : error.cause();
      throw InputError(error.place(), fmt::format("with {}: {}", row.text(), cause));
    }
    row.verdict = result.verdict;
    row.tasks = result.checked.tasks;
    for (const Finding& finding : result.findings)
      (finding.severity == Severity::error ? row.errors : row.warnings).insert(finding.kind);
    if constexpr (std::is_same_v<JobResult, SimResult>) row.makespan = result.timing.makespan;
    add_new_kinds(findings, result, row);
    // If nothing is wrong, the last and largest setting says most about what was covered.
    if (!worst || badness_of(result) > badness_of(*worst) || badness_of(*worst) == 0)
      worst = std::move(result);
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  worst->findings = std::move(findings);
  worst->sweep = std::move(rows);
  return std::move(*worst);
}

template CheckResult swept(std::span<const Sweep>, const ReadOptions&,
                           const std::function<CheckResult(const ReadOptions&, bool)>&);
template SimResult swept(std::span<const Sweep>, const ReadOptions&,
                         const std::function<SimResult(const ReadOptions&, bool)>&);

}  // namespace rehearse::detail
