#include "commands/check.h"

#include "base/time_limit.h"
#include "checker/edges.h"
#include "checker/fault_costs.h"
#include "checker/symmetry/by_classes.h"
#include "commands/caching.h"
#include "commands/drawing.h"
#include "commands/folding.h"
#include "commands/host_data.h"
#include "commands/omissions.h"
#include "commands/open.h"
#include "commands/shrink.h"
#include "commands/traces.h"

namespace rehearse::detail {
namespace {

// The check's own clock starts later than that of the whole budget.
SearchOptions with_time_left(SearchOptions search) {
  if (const TimeLimit::Deadline deadline = TimeLimit::deadline())
    search.budget.seconds = std::chrono::duration<double>(*deadline - TimeLimit::Clock::now()).count();
  return search;
}

CheckResult check_in_full(const Scenario& scenario, const ProofOptions& options, const Limits& limits) {
  CheckOptions checking = check_options_of(scenario, with_time_left(options.search), limits);
  if (!options.trace.path) checking.most_acts_to_keep = options.draw.most_acts;
  EdgeOutcome outcome =
      options.edges ? check_edges(scenario, checking) : EdgeOutcome{check(scenario, checking)};
  CheckResult result{std::move(outcome.result), std::move(outcome.edges)};
  Example& example = outcome.example;
  note_faults_of_timing(example.job->plan, result);
  note_omissions(*example.job, result);
  result.timeline = draw_example(example, options.draw, result);
  if (needs_trace(result, options.trace)) {
    const auto [model, gravity] = example.assumption;
    result.trace_path =
        save_trace({.job = example.job,
                    .model = model,
                    .gravity = gravity,
                    .journals = std::move(example.journals),
                    .inputs = example.has_numbers ? std::optional(TraceInputs{}) : std::nullopt,
                    .reenactment = options.reenactment},
                   options.trace.path, result.notes);
  }
  return result;
}

CheckResult check_in_time(const Scenario& scenario, const ProofOptions& options, const Limits& limits) {
  Folding folding(scenario, limits);
  if (folding.job() &&
      (options.edges || options.trace.path || task_count(*folding.job()) <= options.draw.most_acts))
    folding.give_up({Obstacle::Why::needs_every_task});
  if (const FoldedJob* folded = folding.job()) {
    const ThreadLimit limit(options.search.threads);
    OrObstacle<Result> judged =
        check_by_classes(*folded, check_options_of(scenario, with_time_left(options.search), limits));
    if (const auto* obstacle = std::get_if<Obstacle>(&judged)) {
      folding.give_up(*obstacle);
    } else if (folding.settles_for(std::get<Result>(judged))) {
      CheckResult result{std::get<Result>(std::move(judged))};
      note_omissions(folded->job, result);
      return result;
    }
  }
  CheckResult result;
  folding.in_full([&] { result = check_in_full(scenario, options, limits); });
  return result;
}

}  // namespace

CheckOptions check_options_of(const Scenario& scenario, const SearchOptions& search, const Limits& limits) {
  return {.assumptions = assumptions_of(scenario, search.assume, search.strict),
          .budget = search.budget,
          .limits = limits,
          .threads = search.threads,
          .progress = search.progress};
}

CheckResult check_file(const std::string& path, const CheckFileOptions& options) {
  const Feeds shapes{options.shapes};
  return swept<CheckResult>(
      options.sweeps, with_feeds(options.read, shapes), [&](const ReadOptions& read, bool has_failed) {
        ProofOptions proof = options.proof;
        proof.trace.is_saved = proof.trace.is_saved && !has_failed;
        PlanCache cache(options.graph_file);
        CheckResult result =
            open_and_check([&] { return open_scenario(path, using_cache(read, cache)); }, proof, read.limits);
        result.is_plan_cache_hit = finish_cache(cache, result.notes);
        if (!shapes.files.empty())
          result.notes.emplace_back(
              "here --feed only decides a model's shapes; `sim` and `run` compute with its values");
        if (!options.shrink_path || has_failed || result.verdict != Verdict::violated) return result;
        if (result.checked.classes && result.checked.tasks > read.limits.tasks.most) {
          result.notes.push_back("nothing was shrunk, because " + read.limits.tasks.refusal("the job"));
        } else {
          result.shrunk = shrink_file(path, read, proof.search, *options.shrink_path, result);
        }
        return result;
      });
}

CheckResult check_scenario(const Scenario& scenario, const ProofOptions& options, const Limits& limits) {
  return open_and_check([&] { return scenario; }, options, limits);
}

CheckResult open_and_check(const std::function<Scenario()>& open, const ProofOptions& options,
                           const Limits& limits) {
  const TimeLimit time_limit(options.search.budget.seconds);
  CheckResult unfinished{
      {.verdict = Verdict::inconclusive, .checked = {.pick_combinations = 0, .search = {}}}};
  try {
    const Scenario scenario = open();
    unfinished.checked.backend = scenario.backend;
    return check_in_time(scenario, options, limits);
  } catch (const OutOfTime&) {
    unfinished.gaps.insert(gaps::ScriptLeft{});
    return unfinished;
  }
}

}  // namespace rehearse::detail
