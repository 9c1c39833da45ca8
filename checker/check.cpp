#include "checker/check.h"

#include <algorithm>

#include "base/activity.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/time_limit.h"
#include "checker/findings.h"
#include "checker/judge.h"
#include "checker/order/horizon.h"
#include "checker/search/picks.h"
#include "checker/trial.h"
#include "checker/values/sample.h"
#include "sim/schedulers/depth_first.h"

namespace rehearse::detail {
namespace {

Allowance allowance_for(const SearchBudget& budget, Allowance::Clock::time_point start, const Plan& plan) {
  constexpr std::uint64_t usual_work = 120'000'000;
  constexpr std::uint64_t fewest_trials = 16;
  if (budget.runs) return {.runs = *budget.runs};
  if (!budget.seconds) return {.work = std::max(usual_work, fewest_trials * work_of_a_trial(plan))};
  const std::chrono::duration<double> span(*budget.seconds);
  return {.deadline = start + std::chrono::duration_cast<Allowance::Clock::duration>(span)};
}

// Whether a compiled plan's arithmetic could be tried, on a few steps of random inputs.
bool sample_arithmetic(CheckOutcome& outcome, const CheckOptions& options, NumbersServe purpose) {
  constexpr std::uint32_t sampled_steps = 3;
  std::shared_ptr<const Job> job = outcome.example.job;
  if (!has_room_for_numbers(*job, options.limits.tensor_bytes, outcome.result)) return false;
  if (job->plan.steps != sampled_steps) {
    const auto shorter = std::make_shared<Job>(*job);
    shorter->plan.steps = sampled_steps;
    job = shorter;
  }
  note_activity("trying the arithmetic");
  require_within(job->plan, options.limits.tasks);
  const Assumption assumption = options.assumptions.front();
  const PreparedPlan prepared(job->plan);
  DepthFirstScheduler scheduler;
  const Run run = simulate(prepared, Joins(prepared.pairing, assumption.model), scheduler);
  sample_numbers(*job, prepared, run, Inputs(*job, 0), options.limits.tensor_bytes, outcome.result, purpose);
  if (outcome.result.verdict == Verdict::violated)
    outcome.example = {job, assumption, journals_of(prepared, run), true};
  return true;
}

void judge_arithmetic(CheckOutcome& outcome, const CheckOptions& options, bool follows_every_slice) {
  const bool is_sampled = sample_arithmetic(
      outcome, options, follows_every_slice ? NumbersServe::beside_proof : NumbersServe::instead_of_proof);
  Result& result = outcome.result;
  if (result.verdict == Verdict::violated) return;
  if (follows_every_slice) {
    result.remarks.insert(result.remarks.begin(), remarks::SlicesProved{});
  } else {
    result.remarks.emplace_back(remarks::SlicesUnproved{});
    if (!is_sampled) conclude(result, Verdict::inconclusive);
  }
}

// Goes through a scenario's picks in batches. What a batch holds does not depend on the number of threads,
// and its trials are taken in in their order, so neither does the result.
class Checker {
 public:
  Checker(const Scenario& scenario, const CheckOptions& options) : scenario_(scenario), options_(options) {}

  CheckOutcome run() && {
    // Once there is an error, further picks can only add to the report.
    constexpr std::uint64_t most_trials_after_an_error = 64;
    try_first();
    std::uint64_t most_trials = Allowance::endless;
    while (!picks_.is_covered() && !left().is_spent()) {
      if (has_error()) most_trials = std::min(most_trials, trials_ + most_trials_after_an_error);
      if (trials_ == most_trials) break;
      try_batch(std::min(batch_size(), most_trials - trials_));
      if (options_.progress) options_.progress(effort_);
    }
    return finish();
  }

 private:
  // One job to try, which is lowered on whichever thread tries it unless the survey has done that.
  struct Draw {
    std::optional<Job> surveyed;
    std::optional<PickSpace::Combination> combination;
    std::uint64_t seed = 0;
  };

  Allowance left() const { return allowance_.less(effort_); }
  bool has_error() const { return best_.first == Severity::error; }

  void try_first() {
    const auto start = Allowance::Clock::now();
    Job job = picks_.survey(scenario_);
    allowance_ = allowance_for(options_.budget, start, job.plan);
    trial_work_ = work_of_a_trial(job.plan);
    Trial trial = try_job(std::move(job), options_,
                          {allowance_.share(picks_.is_surveyed() ? 1 : 2), options_.threads,
                           options_.progress, true, picks_.ranks_to_compare()});
    std::vector<Model> models(options_.assumptions.size());
    std::ranges::transform(options_.assumptions, models.begin(), &Assumption::model);
    outcome_.result.checked = coverage_of(*trial.job, std::move(models), Coverage::proved);
    outcome_.result.checked.classes = trial.classes;
    picks_.learn(trial.behaviours);
    take_in(std::move(trial));
  }

  std::uint64_t batch_size() const {
    constexpr std::uint64_t largest = 256;
    constexpr std::uint64_t most_work_in_memory = 50'000'000;
    const std::uint64_t fits = std::min(
        {trials_, largest, most_work_in_memory / trial_work_, left().runs, left().work / trial_work_});
    return std::max<std::uint64_t>(fits, 1);
  }

  // A large space has its faults far from where an odometer starts, so one draw in four is made at random.
  std::vector<Draw> draw(std::uint64_t count) {
    constexpr std::uint64_t trials_before_chance = 32;
    const std::uint64_t by_chance = trials_ < trials_before_chance ? 0 : count / 4;
    const bool surveys = !picks_.is_surveyed();
    std::vector<Draw> draws;
    while (draws.size() < count - by_chance) {
      if (surveys ? picks_.is_surveyed() : picks_.is_covered()) return draws;
      draws.push_back(surveys ? Draw{picks_.survey(scenario_)} : Draw{.combination = picks_.next()});
    }
    while (draws.size() < count) draws.push_back({.seed = trials_ + draws.size()});
    return draws;
  }

  void try_batch(std::uint64_t count) try {
    std::vector<Draw> draws = draw(count);
    std::vector<Trial> trials(draws.size());
    const Allowance share = left().share(2 * draws.size());
    in_parallel(draws.size(), options_.threads, [&](std::size_t i) {
      auto& [surveyed, combination, seed] = draws[i];
      const TrialOptions options{
          .allowance = share, .ranks_to_compare = surveyed ? picks_.ranks_to_compare() : std::vector<Rank>{}};
      trials[i] = try_job(surveyed      ? std::move(*surveyed)
                          : combination ? PickSpace::lower(scenario_, *combination)
                                        : lower_with_seed(scenario_, seed),
                          options_, options);
    });
    for (std::size_t i = 0; i < draws.size(); ++i) {
      if (draws[i].surveyed) picks_.learn(trials[i].behaviours);
      if (!draws[i].surveyed && !draws[i].combination) {
        ++trials[i].effort.random_runs;
        trials[i].gaps.clear();
      }
      take_in(std::move(trials[i]));
    }
  } catch (const OutOfTime&) {
    // Its picks count as drawn although they were not tried, so only this gap stands in the way of a proof.
    gaps_.insert(gaps::ScriptLeft{});
    allowance_.runs = 0;
  }

  void take_in(Trial trial) {
    for (auto& [finding, assumption] : trial.findings)
      findings_.add(std::move(finding), assumption.model, assumption.gravity, trial.job->picks);
    if (trials_ == 0 || trial.best < best_) {
      best_ = trial.best;
      outcome_.example = std::move(trial.example);
    }
    gaps_.merge(trial.gaps);
    if (!opposite_orders_) opposite_orders_ = std::move(trial.opposite_orders);
    follows_every_slice_ = follows_every_slice_ && trial.follows_every_slice;
    effort_ += trial.effort;
    outcome_.result.checked.shortcuts += trial.shortcuts;
    ++trials_;
  }

  CheckOutcome finish() {
    Result& result = outcome_.result;
    if (!picks_.is_covered()) gaps_.insert(gaps::PicksLeft{trials_});
    result.findings = findings_.sorted();
    result.checked.pick_combinations = trials_;
    result.checked.search = effort_;
    result.checked.covers_every_step = outcome_.example.job->plan.repeats && gaps_.empty();
    result.gaps = std::move(gaps_);
    describe_recording(outcome_.example.job->plan, result);
    conclude(result, Verdict::proved);
    if (!has_error() && opposite_orders_) result.remarks.emplace_back(*opposite_orders_);
    if (result.verdict == Verdict::proved && picks_.has_merged_variants())
      result.remarks.emplace_back(remarks::PicksMerged{});
    if (result.verdict == Verdict::proved && outcome_.example.job->memory_limit)
      result.remarks.emplace_back(remarks::MemoryCountedByUse{});
    if (!has_error() && outcome_.example.job->reference.proof() == ValueProof::slices &&
        options_.samples_numbers)
      judge_arithmetic(outcome_, options_, follows_every_slice_);
    if (!result.findings.empty()) result.checked.classes.reset();  // Classes had no part in finding them.
    return std::move(outcome_);
  }

  const Scenario& scenario_;
  const CheckOptions& options_;
  PickSpace picks_;
  Allowance allowance_;
  std::uint64_t trial_work_ = 1;
  std::uint64_t trials_ = 0;
  Effort effort_;
  Findings findings_;
  Trial::Precedence best_ = Trial::no_finding;
  std::set<Gap> gaps_;
  std::optional<remarks::OppositeOrders> opposite_orders_;
  bool follows_every_slice_ = true;
  CheckOutcome outcome_;
};

}  // namespace

CheckOutcome check(const Scenario& scenario, const CheckOptions& options) {
  ENSURE(!options.assumptions.empty());
  const ThreadLimit limit(options.threads);
  return Checker(scenario, options).run();
}

Result judge_run(const Job& job, const PreparedPlan& prepared, const Joins& joins, const Run& run,
                 Severity gravity, const Limits& limits) {
  Findings findings;
  for (Evidence& evidence : Judge(job, prepared, limits).examine(joins, run)) {
    findings.add(std::move(evidence.finding), joins.model(), gravity, job.picks);
  }
  Result result{.findings = findings.sorted(),
                .checked = coverage_of(job, {joins.model()}, Coverage::sampled),
                .gaps = gaps_in_record(job.plan)};
  describe_recording(job.plan, result);
  conclude(result, run.ending == Ending::cut_short ? Verdict::inconclusive : Verdict::passed);
  return result;
}

}  // namespace rehearse::detail
