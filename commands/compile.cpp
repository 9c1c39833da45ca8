#include "commands/compile.h"

#include "checker/search/picks.h"
#include "commands/open.h"
#include "formats/dot.h"
#include "formats/scenario/tasks/write.h"

namespace rehearse::detail {

std::string compile_file(const std::string& path, const JobOptions& options, PlanFormat format) {
  return compile_scenario(open_scenario(path, options.read), options, format);
}

std::string compile_scenario(const Scenario& scenario, const JobOptions& options, PlanFormat format) {
  assumptions_of(scenario, options);  // Refuses a model that the backend lacks, as reading the text would.
  const Job job = lower_with_seed(scenario, options.seed);
  if (format == PlanFormat::dot) return as_dot(job.plan);
  return as_tasks_scenario(job, options.assume.empty() ? scenario.assume : options.assume);
}

}  // namespace rehearse::detail
