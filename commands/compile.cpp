#include "commands/compile.h"

#include "checker/search/picks.h"
#include "commands/open.h"
#include "commands/stored_findings.h"
#include "formats/dot.h"
#include "formats/scenario/tasks/write.h"

namespace rehearse::detail {

std::string compile_scenario(const Scenario& scenario, const RunChoice& choice, PlanFormat format) {
  assumptions_of(scenario,
                 choice.assume);  // Refuses a model that the backend lacks, as reading the text would.
  const Job job = lower_with_seed(scenario, choice.seed);
  if (format == PlanFormat::dot) return as_dot(job.plan);
  return tasks_scenario_text(job, choice.assume.empty() ? scenario.assume : choice.assume);
}

}  // namespace rehearse::detail
