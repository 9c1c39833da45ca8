#include "commands/marked_runs.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "commands/open.h"
#include "record/log/forcing.h"

namespace rehearse::detail {

std::optional<call_log::marks::Reference> open_reference(const CaptureOptions& capture) {
  if (!capture.reference_path) return std::nullopt;
  const std::string& path = *capture.reference_path;
  const Job job = open_scenario(path, capture.read).lower([](Rank, std::uint32_t) { return 0U; });
  if (!job.reference.graph()) throw InputError(path + ": a reference must be a scenario that has a `graph`");
  if (job.plan.ranks.size() != capture.ranks) {
    throw InputError(fmt::format("{}: the reference has {}, but the program is to have {}; give -n {}", path,
                                 counted(job.plan.ranks.size(), "rank"), capture.ranks,
                                 job.plan.ranks.size()));
  }
  return call_log::marks::Reference(job);
}

void describe_marks(const call_log::marks::Marks& marks, Result& result) {
  if (marks.compared == 0 || !result.checked.values) return;
  result.checked.values->referenced = marks.compared;
  result.checked.values->largest_error = marks.largest_error;
  Coverage& coverage = result.checked.properties[Kind::wrong_value];
  if (coverage == Coverage::skipped) coverage = Coverage::sampled;
}

ThreadSample::ThreadSample(const CaptureOptions& capture) : first_seed_(capture.seed) {
  constexpr std::uint64_t usual_runs = 20;
  const SearchBudget& budget = capture.proof.search.budget;
  most_runs_ = budget.runs.value_or(budget.seconds ? Allowance::endless : usual_runs);
}

void ThreadSample::learn(const call_log::marks::Marks& marks, bool is_final) {
  ++runs_;
  is_needed_ = is_needed_ || marks.has_threads;
  is_past_its_turns_ = is_past_its_turns_ || marks.is_any_rank_past_its_turns;
  has_stopped_ = is_needed_ && is_final;
}

void ThreadSample::describe(Result& result) const {
  result.checked.search.runs = result.checked.search.random_runs = runs_;
  conclude(result, result.verdict == Verdict::proved ? Verdict::passed : result.verdict);
  const std::uint64_t last_seed = next_seed() - 1;
  if (has_stopped_) {
    result.notes.push_back(
        fmt::format("this was run {}; `--seed {} --runs 1` gives each rank's threads the same turns again",
                    runs_, last_seed));
    return;
  }
  result.notes.push_back(
      fmt::format("the threads' order was sampled in {}, with {}; each run is judged by happens-before, but "
                  "another order "
                  "may make other marks and calls",
                  counted(runs_, "run"),
                  runs_ == 1 ? fmt::format("seed {}", first_seed_)
                             : fmt::format("seeds {} to {}", first_seed_, last_seed)));
  if (is_past_its_turns_) {
    result.notes.push_back(fmt::format("after a rank's first {} turns, its threads' order was not varied",
                                       with_commas(call_log::Forcing::most_turns)));
  }
}

}  // namespace rehearse::detail
