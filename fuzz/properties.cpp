#include "fuzz/properties.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "checker/order/horizon.h"
#include "checker/search/hang_search.h"
#include "checker/search/picks.h"
#include "fuzz/explorer.h"
#include "fuzz/planting.h"
#include "plan/validate.h"
#include "report/explain/explain.h"
#include "sim/timing/timed_run.h"
#include "sim/timing/timed_scheduler.h"
#include "sim/timing/timetable.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t states_in_a_property = 2000;

Scenario scenario_with(const Job& job) {
  return {[job](const Picker&) { return job; }, job.plan.world().backend};
}

std::set<Kind> kinds_of_errors(const Result& result) {
  std::set<Kind> kinds;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::error) kinds.insert(finding.kind);
  }
  return kinds;
}

std::string kinds_text(const std::set<Kind>& kinds) {
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const Kind kind : kinds) names.push_back(ticked(name_of(kind)));
  return names.empty() ? "nothing" : listed(names);
}

// Counts through all answers to the picks, like an odometer.
std::optional<std::vector<Job>> every_job_of(const Scenario& scenario) {
  constexpr std::size_t most_jobs = 4;
  std::vector<Job> jobs;
  std::vector<PickSpace::Wheel> wheels;
  do {
    if (jobs.size() == most_jobs) return std::nullopt;
    if (!wheels.empty()) ++wheels.back().position;
    std::size_t asked = 0;
    jobs.push_back(scenario.lower([&](Rank, std::uint32_t options) {
      if (asked == wheels.size()) wheels.push_back({0, options});
      return wheels[asked++].position;
    }));
    while (!wheels.empty() && wheels.back().position + 1 == wheels.back().options) wheels.pop_back();
  } while (!wheels.empty());
  return jobs;
}

class Prober {
 public:
  Prober(const Scenario& scenario, std::uint64_t seed, Tally& tally)
      : scenario_(scenario),
        seed_(seed),
        tally_(tally),
        job_(lower_with_seed(scenario, seed)),
        prepared_(job_.plan) {}

  std::optional<Breach> run(bool is_right) && {
    const Result result = check(scenario_, {{{Model::unbuffered}, {Model::buffered}}}).result;
    const bool is_proved = result.verdict == Verdict::proved;
    if (is_right) {
      expect("a right job is proved", is_proved, [&] {
        return result.findings.empty() ? notes_of(result).back() : explain(result.findings[0]).message;
      });
    }
    for (const Model model : {Model::unbuffered, Model::buffered}) {
      const Joins joins(prepared_.pairing, model);
      if (is_proved) try_a_random_run(joins);
      try_determinism(joins);
      if (has_timetable(prepared_, joins)) try_timetable(joins);
    }
    try_models_apart(scenario_, result, "as it is");
    for (const Assumption& assumption :
         assumptions_for(scenario_.backend, {}, true, scenario_.is_connected)) {
      if (!try_explorer(assumption.model)) break;
    }
    if (is_proved) try_a_planted_fault();
    return breach_;
  }

 private:
  void expect(const char* property, bool holds, const std::function<std::string()>& message) {
    ++tally_[property];
    if (!holds && !breach_) breach_ = {property, message()};
  }

  void try_a_random_run(const Joins& joins) {
    const std::set<Kind> faults = faults_in_run(job_, prepared_, random_run(prepared_, joins, seed_), seed_);
    expect("a proved job ends, keeps its ticks and owners, and equals eager", faults.empty(), [&] {
      return fmt::format("a run under {} shows {}", ticked(name_of(joins.model())), kinds_text(faults));
    });
  }

  void try_determinism(const Joins& joins) {
    const auto timed_run = [&] {
      TimedScheduler clock(prepared_, seed_, &joins, job_.plan.faults);
      return journals_of(prepared_, simulate(prepared_, joins, clock));
    };
    const Journals first = timed_run();
    const std::string digest = digest_of(first);
    expect("a seed gives one digest, and replays to it",
           digest_of(timed_run()) == digest &&
               digest_of(journals_of(prepared_, replay(prepared_, joins, first))) == digest,
           [&] { return "under " + ticked(name_of(joins.model())) + ", it does not"; });
  }

  void try_timetable(const Joins& joins) {
    const TimedRun clocked = time_freely(job_, prepared_, joins, seed_);
    const Timetable table = timetable_of(prepared_, joins);
    const Run replayed = replay(prepared_, joins, journals_of(prepared_, table.run));
    expect("a timetable gives the times of the clock",
           table.times == clocked.times && table.makespan == clocked.makespan &&
               table.run.ending == clocked.run.ending && replayed.ending == clocked.run.ending,
           [&] { return "under " + ticked(name_of(joins.model())) + ", it does not"; });
  }

  // Checked together, the two models share what neither can change.
  void try_models_apart(const Scenario& scenario, const Result& together, std::string_view context) {
    if (!job_.picks.empty() || prepared_.calls_compete) return;
    const Result apart = check(scenario, {{{Model::buffered}}}).result;
    Result shared = together;
    std::erase_if(shared.findings, [](const Finding& finding) {
      return std::ranges::count(finding.under, Model::buffered) == 0;
    });
    expect("models find together what they find apart", kinds_of_errors(shared) == kinds_of_errors(apart),
           [&] {
             return fmt::format("{}, `buffered` shows {} beside `unbuffered` and {} alone", context,
                                kinds_text(kinds_of_errors(shared)), kinds_text(kinds_of_errors(apart)));
           });
  }

  void expect_agreement(const char* property, const Comparison& comparison, std::string_view context) {
    expect(property, comparison.agrees(), [&] {
      return fmt::format("{}, `check` finds {} and the explorer {}", context, kinds_text(comparison.checked),
                         kinds_text(comparison.explored));
    });
  }

  bool try_explorer(Model model) {
    const std::optional<Comparison> comparison =
        compare_with_explorer(scenario_, model, states_in_a_property);
    if (!comparison) return false;
    expect_agreement("`check` agrees with the explorer", *comparison, "under " + ticked(name_of(model)));
    // The explorer knows nothing of state that lasts between steps.
    if (!comparison->explored.empty() || comparison->peak_bytes == 0 ||
        job_.reference.proof() == ValueProof::slices)
      return true;
    const auto verdict_within = [&](std::uint64_t bytes) {
      const auto lower = [&](const Picker& picker) {
        Job job = scenario_.lower(picker);
        job.memory_limit = bytes;
        return job;
      };
      return check({lower}, {{{model}}}).result.verdict;
    };
    const std::uint64_t peak = comparison->peak_bytes;
    // More steps than the explorer has seen may hold more.
    const bool allows_the_peak = job_.plan.repeats || verdict_within(peak) != Verdict::violated;
    expect("the peak of memory is the explorer's",
           allows_the_peak && verdict_within(peak - 1) != Verdict::proved,
           [&] { return fmt::format("under {}, it is {} bytes", ticked(name_of(model)), peak); });
    return true;
  }

  void try_a_planted_fault() {
    Random random(seed_);
    const std::uint32_t mutation = random.below(mutation_names.size());
    const std::optional<Job> mutant = mutated(job_, id_at<Mutation>(mutation), random);
    if (!mutant) return;
    const Model model = random.below(2) == 0 ? Model::unbuffered : Model::buffered;
    const std::string context =
        fmt::format("after the edit `{}`, under {}", mutation_names[mutation], ticked(name_of(model)));
    // The numbers of a compiled plan can be right by chance, or never be fetched.
    const auto comparison = job_.reference.proof() == ValueProof::slices
                                ? std::nullopt
                                : compare_with_explorer(scenario_with(*mutant), model, states_in_a_property);
    if (!comparison) return;
    try_models_apart(scenario_with(*mutant),
                     check(scenario_with(*mutant), {{{Model::unbuffered}, {Model::buffered}}}).result,
                     fmt::format("after the edit `{}`", mutation_names[mutation]));
    expect_agreement("`check` agrees with the explorer on a planted fault", *comparison, context);
    if (comparison->checked.empty()) return;
    const std::optional<Shrunk> shrunk = shrink(*mutant, {{{model}}});
    expect("a finding can be shrunk", shrunk.has_value(), [&] { return context + ", it cannot"; });
    // Misplaced calls can often be mended in several ways, and the cuts need not suit the one that undoes the
    // edit. A wiring may rely on an order that goes through another rank, which is lost with its messages.
    const bool moves_calls = id_at<Mutation>(mutation) == Mutation::calls_swapped ||
                             id_at<Mutation>(mutation) == Mutation::wrong_peer;
    const bool is_wired_across_ranks = prepared_.calls_compete ||
                                       (job_.plan.repeats && prepared_.pairing.parties().size() > 0) ||
                                       !job_.reference.program();
    if (!shrunk || moves_calls || is_wired_across_ranks) return;
    expect("a shrunk case passes once its fault is undone", passes_when_undone(job_, *shrunk, model),
           [&] { return context + ", it shrinks to another fault: " + explain(shrunk->finding).message; });
  }

  const Scenario& scenario_;
  std::uint64_t seed_;
  Tally& tally_;
  Job job_;
  PreparedPlan prepared_;
  std::optional<Breach> breach_;
};

}  // namespace

std::optional<Comparison> compare_with_explorer(const Scenario& scenario, Model model,
                                                std::size_t most_states) {
  std::optional<std::vector<Job>> jobs = every_job_of(scenario);
  if (!jobs) return std::nullopt;
  Comparison comparison;
  for (Job& job : *jobs) {
    // One step more than `check` thinks that it needs.
    extend_to_horizon(job, Limits{}.tasks);
    if (job.plan.repeats) ++job.plan.steps;
    const std::optional<Exploration> found = explore_every_order(job, model, most_states);
    if (!found) return std::nullopt;
    comparison.explored.insert(found->faults.begin(), found->faults.end());
    comparison.peak_bytes = std::max(comparison.peak_bytes, found->peak_bytes);
  }
  const Result result = check(scenario, {{{model}}}).result;
  comparison.checked = kinds_of_errors(result);
  comparison.is_decided = result.verdict != Verdict::inconclusive;
  return comparison;
}

bool passes_when_undone(Job right, const Shrunk& shrunk, Model model) try {
  for (const JobEdit& edit : shrunk.edits) edit(right);
  validate(right);
  return check(scenario_with(right), {{{model}}}).result.verdict == Verdict::proved;
} catch (const InputError&) {
  return false;
}

std::optional<Breach> first_breach(const Scenario& scenario, bool is_right, std::uint64_t seed,
                                   Tally& tally) {
  return Prober(scenario, seed, tally).run(is_right);
}

}  // namespace rehearse::detail
