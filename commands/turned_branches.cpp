#include "commands/turned_branches.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "base/text.h"
#include "commands/recording.h"
#include "plan/causes/cause.h"
#include "record/log/amend.h"
#include "record/log/lower.h"
#include "record/log/observations.h"

namespace rehearse::detail {
namespace {

using call_log::OwnBranch;

std::string file_and_line(const Place& place) {
  return fmt::format("{}:{}", place.source->path(), place.location.line);
}

// The seed picks the ranks, and then one of the earlier half of their values: a turn in the last step may
// leave no call to go wrong.
const OwnBranch::Value& draw_value(const OwnBranch& branch, std::uint64_t seed) {
  std::map<std::vector<Rank>, std::vector<const OwnBranch::Value*>> by_ranks;
  for (const OwnBranch::Value& value : branch.values) by_ranks[value.ranks].push_back(&value);
  const auto& values =
      std::next(by_ranks.rbegin(), static_cast<std::ptrdiff_t>(seed % by_ranks.size()))->second;
  return *values[seed / by_ranks.size() % ((values.size() + 1) / 2)];
}

Allowance allowance_of_turns(const SearchBudget& budget) {
  constexpr std::uint64_t usual_runs = 8;
  constexpr std::chrono::minutes usual_span(3);  // A large job takes longer than this for each run.
  if (budget.runs) return {.runs = *budget.runs};
  if (!budget.seconds) return {.runs = usual_runs, .deadline = Allowance::Clock::now() + usual_span};
  const std::chrono::duration<double> span(*budget.seconds);
  return {.deadline = Allowance::Clock::now() + std::chrono::duration_cast<Allowance::Clock::duration>(span)};
}

class Turner {
 public:
  enum class Outcome : std::uint8_t { harmless, harmful, out_of_budget, not_repeated };

  Turner(std::span<const std::string> command, const CaptureOptions& capture, std::uint64_t log_bytes)
      : command_(command),
        capture_(capture),
        log_bytes_(log_bytes),
        allowance_(allowance_of_turns(capture.proof.search.budget)) {}

  Outcome try_branch(const OwnBranch& branch, std::vector<Finding>& findings) {
    const OwnBranch::Value& value = draw_value(branch, capture_.seed);
    for (std::uint32_t way = 0; way < value.ways; ++way) {
      if (allowance_.is_spent()) return Outcome::out_of_budget;
      allowance_ = allowance_.less({.runs = 1});
      const auto log = rerun(fmt::format("{} {} {}", value.fingerprint, branch.place.location.line, way),
                             "with the branch at " + file_and_line(branch.place) + " turned");
      const auto turned = call_log::branching_in(*log, log_name, capture_.read.limits).turned_values;
      if (!std::ranges::equal(value.ranks, turned, {}, {}, [](const auto& entry) { return entry.first; }))
        return Outcome::not_repeated;
      const std::optional<Finding> symptom = symptom_in(log);
      if (!symptom) continue;
      if (!is_repeatable()) return Outcome::not_repeated;
      // One value may decide several branches, and the same change of it is one fault.
      const std::string& text = turned.begin()->second;
      if (!reported_.emplace(value.fingerprint, text).second) return Outcome::harmful;
      findings.push_back({.kind = symptom->kind,
                          .severity = Severity::warning,
                          .cause = because(causes::TurnedBranch{branch.place, value.read, value.ranks, text,
                                                                std::make_shared<const Finding>(*symptom)}),
                          .ranks = symptom->ranks,
                          .culprits = value.ranks,
                          .under = symptom->under});
      return Outcome::harmful;
    }
    return Outcome::harmless;
  }

  // The script's files must not be left as a turned run wrote them.
  void end_with_an_unchanged_run() {
    if (is_last_run_turned_) rerun("", "unchanged, so that its files are those of a plain run");
  }

  std::uint64_t runs() const { return runs_; }

 private:
  static constexpr const char* log_name = "the recording of a later run";

  std::shared_ptr<std::stringstream> rerun(const std::string& turn, const std::string& purpose) {
    ++runs_;
    is_last_run_turned_ = !turn.empty();
    // A turn may take away a loop's only way out.
    const std::uint64_t most_bytes = 4 * log_bytes_ + (1U << 20U);
    if (isatty(STDERR_FILENO) != 0) std::fputs(("running again, " + purpose + "\n").c_str(), stderr);
    const Variables variables{{"REHEARSE_TURN", turn}, {"REHEARSE_MOST_LOGGED", std::to_string(most_bytes)}};
    return record_script(command_, capture_, {.variables = variables, .is_silent = true}).log;
  }

  std::optional<Finding> symptom_in(const std::shared_ptr<std::stringstream>& log) const {
    const Limits& limits = capture_.read.limits;
    const Scenario scenario = call_log::open_log(log, log_name, capture_.read.backend, limits);
    for (const Finding& finding :
         check(scenario, check_options_of(scenario, capture_.proof.search, limits)).result.findings) {
      if (finding.severity == Severity::error &&
          (finding.kind == Kind::hang || finding.kind == Kind::mismatch ||
           cause_if<causes::DifferingCopies>(finding)))
        return finding;
    }
    return std::nullopt;
  }

  // Whether the calls match without any turn. Files that an earlier run has left may keep them from it.
  bool is_repeatable() {
    if (!is_repeatable_) is_repeatable_ = !symptom_in(rerun("", "unchanged, to compare"));
    return *is_repeatable_;
  }

  std::span<const std::string> command_;
  const CaptureOptions& capture_;
  std::uint64_t log_bytes_;
  Allowance allowance_;
  std::optional<bool> is_repeatable_;
  std::uint64_t runs_ = 0;
  bool is_last_run_turned_ = false;
  std::set<std::pair<std::uint64_t, std::string>> reported_;
};

void note_branches(const std::vector<std::string>& places, std::string_view fate, Result& result) {
  if (places.empty()) return;
  result.notes.push_back(fmt::format("a rank's own value decides the {} at {}; {}",
                                     places.size() == 1 ? "branch" : "branches", listed(places), fate));
}

}  // namespace

void turn_branches(std::span<const std::string> command, const CaptureOptions& capture, std::istream& log,
                   CheckResult& result) {
  if (has_error(result.findings) || capture.is_shapes_only) return;
  log.clear();
  const auto log_bytes = static_cast<std::uint64_t>(log.seekg(0, std::ios::end).tellg());
  Turner turner(command, capture, log_bytes);
  std::map<Turner::Outcome, std::vector<std::string>> places;
  std::vector<std::string> unproved;
  const bool is_whole = call_log::ranks_if_whole(log, capture.read.limits).has_value();
  for (const OwnBranch& branch :
       call_log::branching_in(log, "the recording", capture.read.limits).own_branches) {
    (is_whole ? places[turner.try_branch(branch, result.findings)] : unproved)
        .push_back(file_and_line(branch.place));
  }
  turner.end_with_an_unchanged_run();
  if (!result.findings.empty()) result.checked.classes.reset();  // Classes had no part in finding them.
  if (turner.runs() > 0)
    result.notes.push_back(fmt::format(
        "the script ran {} more times, with its side effects; the last run was unchanged", turner.runs()));
  using enum Turner::Outcome;
  note_branches(places[harmless], "a run that went the other way showed no calls that fail to match", result);
  note_branches(places[out_of_budget], "the other way was not tried, which a larger --budget would do",
                result);
  note_branches(places[not_repeated],
                "the other way could not be tried, since the script does not do the same when it runs again",
                result);
  note_branches(unproved, "the other way was not tried, since the recording is incomplete", result);
}

}  // namespace rehearse::detail
