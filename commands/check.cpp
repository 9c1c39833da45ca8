#include "commands/check.h"

#include "checker/edges.h"
#include "checker/fault_costs.h"
#include "commands/caching.h"
#include "commands/drawing.h"
#include "commands/host_data.h"
#include "commands/open.h"
#include "commands/shrink.h"
#include "commands/sweep.h"
#include "commands/traces.h"

namespace rehearse::detail {

CheckOptions check_options_of(const Scenario& scenario, const JobOptions& options) {
  return {.assumptions = assumptions_of(scenario, options),
          .budget = options.budget,
          .limits = options.read.limits,
          .threads = options.threads,
          .progress = options.progress};
}

Result check_file(const std::string& path, const JobOptions& options) {
  require_different_files(path, options.trace_path);
  require_different_files(path, options.shrink_path);
  JobOptions fed = options;
  fed.read = with_feeds(options);
  return swept(fed, [&](const JobOptions& own) {
    Result result = with_plan_cache(own, [&](const JobOptions& cached) {
      return check_scenario(open_scenario(path, cached.read), cached);
    });
    if (!own.run.feeds.empty())
      result.notes.emplace_back(
          "here --feed only decides a model's shapes; `sim` and `run` compute with its values");
    if (own.shrink_path) shrink_file(path, own, result);
    return result;
  });
}

Result check_scenario(const Scenario& scenario, const JobOptions& options) {
  auto [result, example] =
      (options.edges ? check_edges : check)(scenario, check_options_of(scenario, options));
  note_faults_of_timing(example.job->plan, result);
  draw_example(example, options, result);
  if (options.saves_trace && needs_trace(result, options.trace_path)) {
    const auto [model, gravity] = example.assumption;
    save_trace({example.job, model, gravity, std::move(example.journals),
                example.has_numbers ? std::optional(TraceInputs{}) : std::nullopt},
               options.trace_path, result);
  }
  return std::move(result);
}

}  // namespace rehearse::detail
