#include "checker/check.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "checker/findings.h"
#include "checker/horizon.h"
#include "checker/judge.h"
#include "checker/picks.h"
#include "checker/sample.h"
#include "sim/depth_first_scheduler.h"

namespace rehearse::detail {
namespace {

bool has_batch(const Plan& plan) {
  return std::ranges::any_of(plan.ranks, [](const RankPlan& rank) {
    return std::ranges::any_of(rank.tasks, [](const Task& task) {
      const auto* exchange = std::get_if<Exchange>(&task.work);
      return exchange && exchange->messages.count > 1;
    });
  });
}

// Counted in work and not in time, so that the verdict is the same on every machine.
std::uint64_t default_budget(const Plan& plan) {
  constexpr std::uint64_t acts_in_all = 5'000'000;
  constexpr std::uint64_t set_up_as_acts = 30;
  constexpr std::uint64_t fewest_runs = 16;
  return std::max(acts_in_all / (acts_per_step(plan) * plan.steps + set_up_as_acts), fewest_runs);
}

// Then which call gets the lane is a real choice, and one run does not speak for the others.
bool has_competing_calls(const Plan& plan) {
  return std::ranges::any_of(plan.ranks, [](const RankPlan& rank) {
    return std::ranges::any_of(rank.tasks, [&](const Task& task) {
      return task.is_call() && !task.detached && task.lane != none<LaneId> &&
             !rank.lanes[task.lane].is_ordered();
    });
  });
}

class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options) {}

  void check(const std::shared_ptr<const Job>& job) {
    if (!outcome_.example.job) outcome_.result.checked = coverage_of(*job, models(), Coverage::proved);
    const Cluster cluster(job->plan);
    Judge judge(*job, cluster, options_.limits);
    follows_every_slice_ = judge.follows_every_slice();
    calls_compete_ = calls_compete_ || has_competing_calls(job->plan);
    std::optional<std::vector<Evidence>> unbuffered;
    for (const Assumption& assumption : options_.assumptions) {
      // With no batch to fuse, that model is `unbuffered` again.
      if (assumption.model == Model::fused_batches && unbuffered && !has_batch(job->plan)) {
        record(*job, assumption, *unbuffered);
        continue;
      }
      const Joins joins(cluster.pairing, assumption.model);
      DepthFirstScheduler scheduler;
      const Run run = simulate(cluster, joins, scheduler);
      std::vector<Evidence> found = judge.examine(joins, run);
      keep_best_example(job, assumption, cluster, joins, run, found);
      record(*job, assumption, found);
      if (assumption.model == Model::unbuffered) unbuffered = std::move(found);
    }
  }

  bool has_error() const { return best_.first == Severity::error; }

  CheckOutcome finish(std::uint64_t runs, bool covered_every_pick) && {
    Result& result = outcome_.result;
    result.findings = findings_.sorted();
    result.checked.pick_combinations = runs;
    result.checked.covers_every_step = outcome_.example.job->plan.repeats;
    const std::vector<std::string> gaps = gaps_in_proof(runs, covered_every_pick);
    conclude(result, gaps.empty() ? Verdict::proved : Verdict::inconclusive);
    if (result.verdict == Verdict::inconclusive) result.notes = gaps;
    if (!has_error() && is_compiled(*outcome_.example.job) && options_.samples_numbers) sample();
    return std::move(outcome_);
  }

 private:
  std::vector<std::string> gaps_in_proof(std::uint64_t runs, bool covered_every_pick) const {
    std::vector<std::string> gaps;
    if (std::ranges::count(models(), Model::one_call_at_a_time) > 0) {
      gaps.emplace_back("under `one_call_at_a_time` only one order of the calls was tried");
    }
    if (calls_compete_) gaps.emplace_back("calls compete for a lane, and only one order of them was tried");
    if (!covered_every_pick) {
      gaps.push_back(fmt::format("the budget ran out after {} of picks; raise it with --budget",
                                 counted(runs, "combination")));
    }
    return gaps;
  }

  // Tries a compiled plan's arithmetic on a few steps of random inputs.
  void sample() {
    constexpr std::uint32_t sampled_steps = 3;
    Result& result = outcome_.result;
    const auto job = std::make_shared<Job>(*outcome_.example.job);
    job->plan.steps = sampled_steps;
    const Assumption assumption = options_.assumptions.front();
    const Cluster cluster(job->plan);
    DepthFirstScheduler scheduler;
    const Run run = simulate(cluster, Joins(cluster.pairing, assumption.model), scheduler);
    const bool is_sampled =
        sample_numbers(*job, cluster, run, Inputs(*job, 0), options_.limits.tensor_bytes, result).has_value();
    if (result.verdict == Verdict::violated) {
      outcome_.example = {job, assumption, journals_of(cluster, run), true};
    } else if (follows_every_slice_) {
      result.notes.insert(result.notes.begin(),
                          "each task is proved to read the right step, micro-batch and slice");
    } else {
      result.notes.emplace_back(
          "some data moves through kernels that make no claim, so its slices are not proved");
      if (!is_sampled) conclude(result, Verdict::inconclusive);
    }
  }

  // The order of a report: the lowest comes first.
  using Precedence = std::pair<Severity, Kind>;
  static constexpr Precedence no_finding{none<Severity>, none<Kind>};

  std::vector<Model> models() const {
    std::vector<Model> models;
    models.reserve(options_.assumptions.size());
    for (const Assumption& assumption : options_.assumptions) models.push_back(assumption.model);
    return models;
  }

  void record(const Job& job, const Assumption& assumption, const std::vector<Evidence>& found) {
    for (const Evidence& evidence : found)
      findings_.add(evidence.finding, assumption.model, assumption.gravity, job.picks);
  }

  void keep_best_example(const std::shared_ptr<const Job>& job, const Assumption& assumption,
                         const Cluster& cluster, const Joins& joins, const Run& run,
                         const std::vector<Evidence>& found) {
    const auto precedence = [&](const Evidence& evidence) {
      return Precedence{std::max(evidence.finding.severity, assumption.gravity), evidence.finding.kind};
    };
    const auto first = std::ranges::min_element(found, {}, precedence);
    const Precedence own = first == found.end() ? no_finding : precedence(*first);
    if (outcome_.example.job && own >= best_) return;
    best_ = own;
    if (first == found.end() || first->put_off == none<Moment>) {
      outcome_.example = {job, assumption, journals_of(cluster, run)};
      return;
    }
    DepthFirstScheduler scheduler(first->put_off);
    outcome_.example = {job, assumption, journals_of(cluster, simulate(cluster, joins, scheduler))};
  }

  const CheckOptions& options_;
  Findings findings_;
  Precedence best_ = no_finding;
  bool follows_every_slice_ = true;
  bool calls_compete_ = false;
  CheckOutcome outcome_;
};

}  // namespace

CheckOutcome check(const Scenario& scenario, const CheckOptions& options) {
  // Once there is an error, further picks can only add to the report.
  constexpr std::uint64_t most_runs_after_an_error = 64;
  Checker checker(options);
  EveryPick picks;
  std::uint64_t runs = 0;
  std::uint64_t most_runs = 1;
  bool has_more = true;
  while (has_more && runs < most_runs) {
    const auto job = std::make_shared<Job>(picks.lower(scenario));
    extend_to_horizon(*job, options.limits.tasks);
    if (runs == 0) most_runs = options.budget_runs.value_or(default_budget(job->plan));
    checker.check(job);
    has_more = picks.advance();
    ++runs;
    if (checker.has_error()) most_runs = std::min(most_runs, runs + most_runs_after_an_error);
  }
  return std::move(checker).finish(runs, !has_more);
}

Result judge_run(const Job& job, const Cluster& cluster, const Joins& joins, const Run& run, Severity gravity,
                 const Limits& limits) {
  Findings findings;
  for (Evidence& evidence : Judge(job, cluster, limits).examine(joins, run)) {
    findings.add(std::move(evidence.finding), joins.model(), gravity, job.picks);
  }
  Result result{.findings = findings.sorted(),
                .checked = coverage_of(job, {joins.model()}, Coverage::sampled)};
  conclude(result, run.ending == Ending::cut_short ? Verdict::inconclusive : Verdict::passed);
  return result;
}

}  // namespace rehearse::detail
