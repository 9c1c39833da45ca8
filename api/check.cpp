#include "api/check.h"

#include "api/open.h"
#include "api/traces.h"
#include "checker/edges.h"

namespace rehearse::detail {

Result check_file(const std::string& path, const JobOptions& options) {
  require_different_files(path, options.trace_path);
  return check_scenario(open_scenario(path, options.read), options);
}

Result check_scenario(const Scenario& scenario, const JobOptions& options) {
  auto [result, example] = (options.edges ? check_edges : check)(
      scenario, {assumptions_of(scenario, options), options.budget_runs, options.read.limits});
  if (needs_trace(result, options.trace_path)) {
    const auto [model, gravity] = example.assumption;
    save_trace({example.job, model, gravity, std::move(example.journals),
                example.has_numbers ? std::optional(TraceInputs{}) : std::nullopt},
               options.trace_path, result);
  }
  return std::move(result);
}

}  // namespace rehearse::detail
