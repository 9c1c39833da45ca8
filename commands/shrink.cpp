#include "commands/shrink.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "base/time_limit.h"
#include "checker/shrink/shrink.h"
#include "commands/check.h"
#include "commands/open.h"
#include "commands/stored_findings.h"
#include "formats/scenario/tasks/names.h"
#include "formats/scenario/tasks/write.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

// The smallest params and rank count that keep a file's first finding where it is.
class Resizer {
 public:
  Resizer(const std::string& path, const ReadOptions& read, const SearchOptions& search)
      : path_(path), read_(read), search_(search) {
    for (const auto& [name, value] : read.params) changes_[name] = value;
    scenario_ = open_scenario(path, read);
    outcome_ = check(scenario_, check_options_of(scenario_, search, read.limits));
  }

  void run() {
    if (has_schedule_ending(path_) || outcome_.result.verdict != Verdict::violated) return;
    for (const auto& [name, size] : std::vector(scenario_.sizes)) {
      lower(name, size, [&, name = name](ReadOptions& read, std::int64_t value) {
        read.params.emplace_back(name, std::to_string(value));
      });
    }
    lower("ranks", outcome_.result.checked.ranks,
          [](ReadOptions& read, std::int64_t value) { read.rank_count = value; });
  }

  const Example& example() const { return outcome_.example; }
  std::vector<std::string> changes() const {
    std::vector<std::string> texts;
    texts.reserve(changes_.size());
    for (const auto& [name, value] : changes_) texts.push_back(fmt::format("{}={}", name, value));
    return texts;
  }

 private:
  // Faults come and go with a size, so the small values are all tried, and then ever larger ones.
  void lower(const std::string& name, std::int64_t size,
             const std::function<void(ReadOptions&, std::int64_t)>& set) {
    constexpr std::int64_t small = 8;
    for (std::int64_t value = 1; value < size; value = value < small ? value + 1 : 2 * value) {
      ReadOptions read = read_;
      set(read, value);
      if (!keeps_the_finding(read)) continue;
      changes_[name] = std::to_string(value);
      return;
    }
  }

  bool keeps_the_finding(const ReadOptions& read) try {
    const TimeLimit time_limit(search_.budget.seconds);
    const Scenario scenario = open_scenario(path_, read);
    CheckOutcome outcome = check(scenario, check_options_of(scenario, search_, read.limits));
    if (outcome.result.verdict != Verdict::violated) return false;
    const Finding& before = outcome_.result.findings[0];
    const Finding& after = outcome.result.findings[0];
    // A param may choose between variants rather than sizes, and a rank alone has faults of its own.
    const bool is_smaller = outcome.result.checked.tasks < outcome_.result.checked.tasks;
    const bool is_alike =
        after.kind == before.kind && after.under == before.under &&
        locations_of(after) == locations_of(before) &&
        std::min<std::size_t>(after.culprits.size(), 2) == std::min<std::size_t>(before.culprits.size(), 2);
    if (!is_smaller || !is_alike) return false;
    read_ = read;
    outcome_ = std::move(outcome);
    return true;
  } catch (const InputError&) {
    return false;
  } catch (const OutOfTime&) {
    return false;
  }

  const std::string& path_;
  ReadOptions read_;
  const SearchOptions& search_;
  Scenario scenario_;
  CheckOutcome outcome_;
  std::map<std::string, std::string> changes_;
};

// Says where each task came from, since the file has only the plan.
std::string heading_of(const Shrunk& shrunk, const std::vector<std::string>& changes) {
  constexpr std::size_t most_lines = 40;
  const Plan& plan = shrunk.job.plan;
  std::vector<std::string> lines{
      fmt::format("Shrunk from {}{}.", plan.sources.empty() ? "a plan" : plan.sources[SourceId{0}]->path(),
                  changes.empty() ? "" : ", with " + listed(changes))};
  for (const Rank rank : plan.ranks.ids()) {
    const Table<TaskId, std::string> names = tasks::task_names(plan, rank);
    lines.push_back(
        fmt::format("Rank {} was rank {}.", index(rank), index(shrunk.ranks_before[index(rank)])));
    for (const TaskId task : names.ids()) {
      const Location location = plan.sites[plan.ranks[rank].tasks[task].site].location;
      if (location.line > 0)
        lines.push_back(fmt::format("  {} is from line {}, column {}", ticked(names[task]), location.line,
                                    location.column));
    }
  }
  std::string text;
  for (const std::string& line : std::span(lines).first(std::min(lines.size(), most_lines)))
    text += "# " + printable(line) + "\n";
  return text;
}

std::optional<Shrinkage> write_shrunk(const Job& job, const CheckOptions& options,
                                      const std::vector<std::string>& changes, const std::string& out,
                                      Result& result) {
  const std::optional<Shrunk> shrunk = shrink(job, options);
  const Model model = options.assumptions.front().model;
  if (!shrunk) {
    result.notes.emplace_back(
        "nothing was shrunk, because no check of the plan by itself shows this finding");
    return std::nullopt;
  }
  const Plan& plan = shrunk->job.plan;
  write_file(out,
             fmt::format("{}expect: {}\n{}", heading_of(*shrunk, changes), name_of(shrunk->finding.kind),
                         tasks_scenario_text(shrunk->job, std::array{model})),
             FileKind::shrunk_scenario);
  Shrinkage shrinkage{out, result.checked.tasks, 0, result.checked.ranks,
                      static_cast<std::uint32_t>(plan.ranks.size())};
  for (const RankPlan& rank : plan.ranks) shrinkage.tasks += rank.tasks.size();
  if (!shrunk->is_minimal)
    result.notes.emplace_back("shrinking stopped early; the new file can be shrunk again");
  return shrinkage;
}

}  // namespace

std::optional<Shrinkage> shrink_to_file(const Job& job, Model model, const Limits& limits,
                                        const std::string& out, Result& result) {
  if (result.verdict != Verdict::violated) return std::nullopt;
  return write_shrunk(job, {.assumptions = {{model}}, .limits = limits, .threads = core_count()}, {}, out,
                      result);
}

std::optional<Shrinkage> shrink_file(const std::string& path, const ReadOptions& read,
                                     const SearchOptions& search, const std::string& out, Result& result) {
  if (result.verdict != Verdict::violated) return std::nullopt;
  Resizer resizer(path, read, search);
  resizer.run();
  const CheckOptions options{.assumptions = {{resizer.example().assumption.model}},
                             .budget = search.budget,
                             .limits = read.limits,
                             .threads = search.threads};
  return write_shrunk(*resizer.example().job, options, resizer.changes(), out, result);
}

}  // namespace rehearse::detail
