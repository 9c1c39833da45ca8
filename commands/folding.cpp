#include "commands/folding.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/classes.h"

namespace rehearse::detail {
namespace {

constexpr std::uint32_t fewest_ranks_to_fold = 32;
constexpr std::uint64_t fewest_tasks_to_fold = 50'000;
constexpr std::uint64_t most_tasks_to_show_in_full = 1'000'000;
// So that a job whose ranks all differ loses little time on the attempt.
constexpr std::uint32_t fewest_ranks_for_a_cohort = 4;
constexpr std::uint32_t most_cohorts_in_a_job = 16'384;

}  // namespace

Folding::Folding(const Scenario& scenario, const Limits& limits)
    : lowering_(foldable_form_of(scenario)), limits_(limits) {
  if (!lowering_ || lowering_->rank_count < fewest_ranks_to_fold) return;
  OrObstacle<FoldedJob> made =
      lowering_->fold(std::min(lowering_->rank_count / fewest_ranks_for_a_cohort, most_cohorts_in_a_job));
  if (const auto* obstacle = std::get_if<Obstacle>(&made)) {
    give_up(*obstacle);
    return;
  }
  folded_ = std::get<FoldedJob>(std::move(made));
  if (task_count(*folded_) < fewest_tasks_to_fold) folded_.reset();
}

bool Folding::fits_the_limits() const {
  return std::max(task_count(folded_.value()), buffer_count(folded_.value())) <= limits_.tasks.most;
}

bool Folding::settles_for(const Result& result) const {
  return result.findings.empty() || task_count(folded_.value()) > most_tasks_to_show_in_full ||
         !fits_the_limits();
}

void Folding::give_up(Obstacle obstacle) {
  constexpr std::uint32_t fewest_ranks_to_sample = 4096;
  obstacle_ = obstacle;
  if (folded_ && !fits_the_limits()) {
    const bool has_more_tasks = task_count(*folded_) >= buffer_count(*folded_);
    refuse({folded_->job.plan.sources[SourceId{0}]},
           limits_.tasks.refusal("a job of " + (has_more_tasks ? counted(task_count(*folded_), "task")
                                                               : counted(buffer_count(*folded_), "buffer"))));
  }
  // A sample can mislead, so it decides only far past the limit.
  if (!folded_ && lowering_->rank_count >= fewest_ranks_to_sample) {
    const std::uint64_t tasks = lowering_->fewest_tasks_in_a_sample() * lowering_->rank_count;
    if (tasks / 2 > limits_.tasks.most)
      refuse({}, limits_.tasks.refusal("a job of about " + counted(tasks, "task")));
  }
  folded_.reset();
}

void Folding::in_full(const std::function<void()>& work) try {
  folded_.reset();
  work();
} catch (const InputError& error) {
  const auto has_passed = [&](const Limit& limit) { return error.cause().ends_with(limit.flag); };
  if (obstacle_ && (has_passed(limits_.tasks) || has_passed(limits_.script_steps)))
    refuse(error.place(), error.cause());
  throw;
}

void Folding::refuse(const Place& place, const std::string& cause) const {
  throw InputError(
      place, fmt::format("{}; classes of ranks, which need no such limit, do not serve here, because {}",
                         cause, text_of(obstacle_.value())));
}

}  // namespace rehearse::detail
