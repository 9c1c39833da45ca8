#include "plan/cohorts.h"

namespace rehearse::detail {

void amend_jobs(Scenario& scenario, std::function<void(Job&)> amend, std::optional<Obstacle> obstacle) {
  const FoldableLowering* foldable = foldable_form_of(scenario);
  auto lower = [inner = scenario.lower, amend](const Picker& picker) {
    Job job = inner(picker);
    amend(job);
    return job;
  };
  if (!foldable) {
    scenario.lower = std::move(lower);
    return;
  }
  auto fold = [inner = foldable->fold, amend = std::move(amend),
               obstacle](std::size_t most_cohorts) -> OrObstacle<FoldedJob> {
    if (obstacle) return *obstacle;
    OrObstacle<FoldedJob> made = inner(most_cohorts);
    if (auto* folded = std::get_if<FoldedJob>(&made)) amend(folded->job);
    return made;
  };
  scenario.lower = FoldableLowering{std::move(lower), foldable->rank_count, std::move(fold),
                                    foldable->fewest_tasks_in_a_sample};
}

std::uint64_t task_count(const FoldedJob& folded) {
  std::uint64_t tasks = 0;
  for (const Cohort& cohort : folded.cohorts) tasks += cohort.ranks.size() * cohort.plan.tasks.size();
  return tasks;
}

std::uint64_t buffer_count(const FoldedJob& folded) {
  std::uint64_t buffers = 0;
  for (const Cohort& cohort : folded.cohorts) buffers += cohort.ranks.size() * cohort.plan.buffers.size();
  return buffers;
}

}  // namespace rehearse::detail
