#include "commands/fuzz_variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/files.h"
#include "base/text.h"
#include "base/time_limit.h"
#include "checker/search/picks.h"
#include "checker/shrink/shrink.h"
#include "commands/open.h"
#include "commands/stored_findings.h"
#include "commands/traces.h"
#include "formats/scenario/form.h"
#include "fuzz/countdown.h"
#include "fuzz/variant.h"
#include "plan/validate.h"
#include "report/explain/explain.h"
#include "sim/timing/timed_run.h"

namespace rehearse::detail {
namespace {

constexpr const char* stays_right = "the job stays right";
constexpr const char* proof_holds = "a proved job is right in a run";

SharedSource scenario_source(const std::string& path, const Limits& limits) {
  return decode_text(path, read_file(path, limits.file_bytes)).source;
}

// The file's numbers and bools, except those that `--set` holds, and whatever `--sweep` lists.
std::vector<Dial> dials_of(const FuzzOptions& options) {
  std::vector<Dial> dials;
  std::vector<std::string> names;
  const auto is_held = [&](const std::string& name) {
    return std::ranges::any_of(options.read.params, [&](const auto& held) { return held.first == name; });
  };
  if (has_yaml_ending(*options.path)) {
    const ScenarioFile file(scenario_source(*options.path, options.read.limits), options.read.limits);
    const yaml::Node* params = file.find("params");
    for (const auto& [key, node] : params ? params->entries : std::vector<yaml::Node::Entry>{}) {
      const std::string& name = names.emplace_back(key->text);
      if (!options.varies(Varied::params) || std::ranges::count(options.sweeps, name, &Sweep::name) > 0 ||
          is_held(name))
        continue;
      const auto value = file.constant_of(*node).value;
      if (const auto* flag = std::get_if<bool>(&value)) dials.push_back({name, *flag});
      if (const auto* size = std::get_if<std::int64_t>(&value)) dials.push_back({name, *size});
      if (const auto* real = std::get_if<double>(&value); real && std::isnormal(*real))
        dials.push_back({name, *real});
    }
  }
  for (const Sweep& sweep : options.sweeps) {
    if (std::ranges::count(names, sweep.name) == 0) {
      const std::vector<std::string_view> known(names.begin(), names.end());
      throw InputError(fmt::format("{}: --sweep: the file has no param {}{}", *options.path,
                                   ticked(sweep.name), suggestion(sweep.name, known)));
    }
    if (is_held(sweep.name))
      throw InputError(fmt::format("--set and --sweep both name {}", ticked(sweep.name)));
    std::erase_if(dials, [&](const Dial& dial) { return dial.name == sweep.name; });
    dials.push_back({sweep.name, sweep.values});
  }
  return dials;
}

// How one variant came out.
struct Trial {
  Variant variant;
  std::optional<InputError> refusal;
  Verdict proof = Verdict::inconclusive;
  std::optional<CheckOutcome> error;  // From the proof, or else from a run.

  bool fails_like(const Trial& other) const {
    return error && error->result.findings[0].kind == other.error->result.findings[0].kind;
  }
};

// A user's file, and the ways in which it may be varied. Threads may share it.
class VariedFile {
 public:
  explicit VariedFile(const FuzzOptions& options) : options_(options) {
    const TimeLimit time_limit(options.budget.seconds);
    lower_with_seed(with_params({}), 0);  // What is refused as it is written is bad input.
    dials_ = dials_of(options);
  }

  std::uint64_t seed_of(std::uint64_t number) const { return mix(options_.seed, number); }

  // Its parts are drawn one after another, so that a refusal leaves the params that were refused.
  void draw(std::uint64_t number, Variant& variant) const {
    if (number == 0) return;
    Random random(seed_of(number));
    variant.params = some_params(dials_, random);
    const Plan plan = lower_with_seed(with_params(variant), seed_of(number)).plan;
    if (options_.varies(Varied::depths)) variant.depths = some_depths(plan, random);
    if (options_.varies(Varied::costs)) variant.cost_factors = some_cost_factors(plan, random);
    if (options_.varies(Varied::faults)) variant.delays = some_delays(plan, random);
  }

  Scenario scenario_of(const Variant& variant) const {
    Scenario scenario = with_params(variant);
    scenario.lower = [lower = std::move(scenario.lower), variant,
                      slots = options_.read.limits.tasks](const Picker& picker) {
      Job job = lower(picker);
      change_depths(job.plan, variant, slots);
      change_timing(job.plan, variant);
      if (!variant.depths.empty()) validate(job);
      return job;
    };
    return scenario;
  }

  // One of the models under which a finding is an error.
  Assumption some_assumption(const Scenario& scenario, std::uint64_t seed) const {
    std::vector<Assumption> assumptions = assumptions_of(scenario, options_.assume);
    std::erase_if(assumptions, [](const Assumption& one) { return one.gravity != Severity::error; });
    return assumptions.at(seed % assumptions.size());
  }

  Trial try_case(std::uint64_t number) {
    Variant variant;
    try {
      draw(number, variant);
    } catch (const InputError& error) {
      return {variant, error};
    }
    return try_variant(variant, seed_of(number));
  }

  Trial try_variant(const Variant& variant, std::uint64_t seed) try {
    Trial trial{variant};
    prove(trial);
    if (!trial.error) run_in_time(trial, seed);
    return trial;
  } catch (const InputError& error) {
    return {variant, error};
  }

  // With as few changes, and as small ones, as keep the kind of its finding.
  Trial simplest(Trial trial, std::uint64_t seed) {
    for (bool is_simpler = true; is_simpler;) {
      is_simpler = false;
      const Plan plan = lower_with_seed(with_params(trial.variant), seed).plan;
      for (const Variant& variant : simpler_than(trial.variant, dials_, plan)) {
        Trial other = try_variant(variant, seed);
        is_simpler = other.fails_like(trial);
        if (!is_simpler) continue;
        trial = std::move(other);
        break;
      }
    }
    return trial;
  }

 private:
  Scenario with_params(const Variant& variant) const {
    ReadOptions read = options_.read;
    if (options_.ranks && !has_yaml_ending(*options_.path))
      throw InputError(*options_.path +
                       ": it says how many ranks it has, so --ranks applies only to a scenario");
    read.rank_count = options_.ranks;
    read.params.insert(read.params.end(), variant.params.begin(), variant.params.end());
    return open_scenario(*options_.path, read);
  }

  // A proof covers every timing, so variants that differ only in theirs share one.
  void prove(Trial& trial) {
    // Many short searches find more than a few long ones, but the file itself gets that of `check`.
    constexpr std::uint64_t runs_for_a_variant = 1000;
    const Variant untimed{trial.variant.params, trial.variant.depths};
    const auto key = std::pair(untimed.params, untimed.depths);
    if (const std::lock_guard lock(mutex_); verdicts_.contains(key)) {
      trial.proof = verdicts_[key];
      return;
    }
    SearchBudget budget;
    if (!untimed.params.empty() || !untimed.depths.empty()) budget.runs = runs_for_a_variant;
    if (const TimeLimit::Deadline deadline = TimeLimit::deadline())
      budget.seconds = std::chrono::duration<double>(*deadline - TimeLimit::Clock::now()).count();
    const Scenario scenario = scenario_of(untimed);
    CheckOutcome outcome =
        check(scenario, {assumptions_of(scenario, options_.assume), budget, options_.read.limits});
    trial.proof = outcome.result.verdict;
    if (trial.proof == Verdict::proved && !outcome.example.job->omissions.empty())
      trial.proof = Verdict::inconclusive;
    if (trial.proof == Verdict::violated) {
      trial.error = std::move(outcome);
      return;
    }
    const std::lock_guard lock(mutex_);
    verdicts_[key] = trial.proof;
  }

  // It may find what a search that ran out has missed. In a proved variant, it tests the proof.
  void run_in_time(Trial& trial, std::uint64_t seed) const {
    const Scenario scenario = scenario_of(trial.variant);
    const Assumption assumption = some_assumption(scenario, seed);
    const auto job = std::make_shared<const Job>(lower_with_seed(scenario, seed));
    const PreparedPlan prepared(job->plan);
    const Joins joins(prepared.pairing, assumption.model);
    const Run run = time_freely(*job, prepared, joins, seed).run;
    Result result = judge_run(*job, prepared, joins, run, assumption.gravity, options_.read.limits);
    if (result.verdict == Verdict::violated)
      trial.error = {std::move(result), {job, assumption, journals_of(prepared, run)}};
  }

  const FuzzOptions& options_;
  std::vector<Dial> dials_;
  std::mutex mutex_;
  std::map<std::pair<decltype(Variant::params), decltype(Variant::depths)>, Verdict> verdicts_;
};

void count_trial(const Trial& trial, FuzzSummary& summary) {
  ++summary.cases["variant"];
  FuzzSummary::Variants& variants = summary.variants.value();
  if (trial.refusal) {
    const Location location = trial.refusal->place().location;
    FuzzSummary::Refusal& refusal = variants.refusals[{location.line, location.column}];
    // The example with the fewest params says most about the cause.
    if (refusal.count++ == 0 || trial.variant.params.size() < refusal.params.size())
      refusal = {refusal.count, changes_in({trial.variant.params}, {}), trial.refusal->what()};
    return;
  }
  ++summary.properties[stays_right];
  if (trial.error) return;
  ++(trial.proof == Verdict::proved ? variants.proved : variants.undecided);
  for (const auto& [name, value] : trial.variant.params) variants.params[name].insert(value);
  for (const auto& [line, depth] : trial.variant.depths) variants.depths[line].insert(depth);
  variants.with_other_costs += trial.variant.cost_factors.empty() ? 0 : 1;
  variants.with_delays += trial.variant.delays.empty() ? 0 : 1;
}

// Empty if the variant has a change that no flag of `check` can make.
std::string command_that_checks(const Variant& variant, const FuzzOptions& options) {
  if (!variant.depths.empty() || !variant.cost_factors.empty() || !variant.delays.empty() || options.ranks)
    return {};
  std::string command = "rehearse check " + shell_word(*options.path);
  auto params = options.read.params;
  params.insert(params.end(), variant.params.begin(), variant.params.end());
  for (const auto& [name, value] : params)
    command += " --set " + shell_word(fmt::format("{}={}", name, value));
  if (options.read.backend) command += fmt::format(" --backend {}", name_of(*options.read.backend));
  for (const Model model : options.assume) command += fmt::format(" --assume {}", name_of(model));
  return command;
}

// Its text is the variant's plan, cut down as far as a check of the plan alone still shows the finding.
FuzzSummary::Failure failure_in(const Trial& trial, std::uint64_t number, const FuzzOptions& options) {
  const auto& [result, example] = trial.error.value();
  const auto [model, gravity] = example.assumption;
  const bool is_ours = trial.proof == Verdict::proved;
  FuzzSummary::Failure failure{.number = number,
                               .property = is_ours ? proof_holds : stays_right,
                               .message = explain(result.findings[0]).message,
                               .changes = changes_in(trial.variant, example.job->plan),
                               .result = CheckResult{result},
                               .refutes_a_proof = is_ours,
                               .needs_another_depth = !trial.variant.depths.empty()};
  std::optional<Shrunk> shrunk;
  if (trial.proof == Verdict::violated) {
    failure.command = command_that_checks(trial.variant, options);
    shrunk = shrink(*example.job, {.assumptions = {{model}}, .limits = options.read.limits});
  }
  failure.text = fmt::format("expect: {}\n{}", name_of((shrunk ? shrunk->finding : result.findings[0]).kind),
                             tasks_scenario_text(shrunk ? shrunk->job : *example.job, std::array{model}));
  failure.path = save_failing_case(failure, ".yaml", options);
  if (!example.journals.items.empty()) {
    failure.result->trace_path =
        save_trace({example.job, model, gravity, example.journals,
                    example.has_numbers ? std::optional(TraceInputs{}) : std::nullopt},
                   std::nullopt, failure.result->notes);
  }
  return failure;
}

// Long enough for costs and delays to decide the order, and short enough for many runs.
double time_unit_for(const Plan& plan) {
  constexpr double seconds_of_work = 0.005;
  double most = 1;
  for (const RankPlan& rank : plan.ranks) {
    double work = 0;
    for (const Task& task : rank.tasks) {
      if (const auto* compute = std::get_if<Compute>(&task.work))
        work += plan.kernels[compute->kernel].cost * task.acts;
    }
    most = std::max(most, work * plan.steps);
  }
  return seconds_of_work / most;
}

}  // namespace

bool has_own_plan(const std::string& path, const FuzzOptions& options) {
  if (!has_yaml_ending(path)) return has_scenario_ending(path);
  const ScenarioFile file(scenario_source(path, options.read.limits), options.read.limits);
  return file.find("program") || file.find("tasks");
}

FuzzSummary fuzz_variants(const FuzzOptions& options, std::uint32_t threads,
                          const std::function<void(std::uint64_t runs)>& progress) {
  VariedFile file(options);
  FuzzSummary summary{.seed = options.seed, .variants = FuzzSummary::Variants{}};
  Countdown countdown(options.budget, options.only_case);
  // The first goes alone, since a file that fails as it is written needs no variants.
  for (auto numbers = countdown.take(1); !numbers.empty(); numbers = countdown.take(threads)) {
    std::vector<Trial> trials(numbers.size());
    try {
      const TimeLimit time_limit(countdown.deadline());
      in_parallel(numbers.size(), threads, [&](std::size_t i) { trials[i] = file.try_case(numbers[i]); });
    } catch (const OutOfTime&) {
      if (summary.runs() == 0) throw;
      break;
    }
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] == 0 && trials[i].refusal) throw InputError(*trials[i].refusal);
      count_trial(trials[i], summary);
      if (!trials[i].error) continue;
      summary.failure = failure_in(file.simplest(trials[i], file.seed_of(numbers[i])), numbers[i], options);
      return summary;
    }
    if (progress) progress(summary.runs());
  }
  return summary;
}

FuzzSummary fuzz_variants_on_team(Team& team, const FuzzOptions& options, ExecutionOptions execution) {
  VariedFile file(options);
  FuzzSummary summary{.seed = options.seed, .variants = FuzzSummary::Variants{.are_real = true}};
  // Every rank draws the same variant, and so all skip the same ones.
  for_each_real_case(team, options, summary, [&](std::uint64_t number) {
    const std::uint64_t seed = file.seed_of(number);
    const std::string name = fmt::format("{}: case {}", *options.path, number);
    Trial trial;
    Trace trace;
    try {
      file.draw(number, trial.variant);
      const Scenario scenario = file.scenario_of(trial.variant);
      trace = prepare_run(scenario, {{file.some_assumption(scenario, seed).model}, seed}, {},
                          options.read.limits);
      if (trace.job->plan.ranks.size() != team.size()) {
        throw InputError(fmt::format("{}: it is for {}, but was started as {}", *options.path,
                                     counted(trace.job->plan.ranks.size(), "rank"),
                                     counted(team.size(), "process", "processes")));
      }
    } catch (const InputError& error) {
      if (number == 0) throw;
      trial.refusal = error;
      return count_trial(trial, summary);
    }
    execution.time_unit_seconds = time_unit_for(trace.job->plan);
    const std::optional<RunResult> result = run_on_team(team, trace, name, execution, options.read.limits);
    if (!result) return;
    if (result->verdict == Verdict::passed) trial.proof = Verdict::proved;
    if (result->verdict == Verdict::violated)
      trial.error = {*result, {trace.job, {trace.model, trace.gravity}}};
    count_trial(trial, summary);
    if (!trial.error) return;
    // The simulator can shrink it, if it has the same finding.
    const Trial simulated = file.try_variant(trial.variant, seed);
    trial.proof = simulated.proof == Verdict::proved ? Verdict::proved : Verdict::inconclusive;
    summary.failure = failure_in(simulated.error ? file.simplest(simulated, seed) : trial, number, options);
  });
  return summary;
}

}  // namespace rehearse::detail
