#include "checker/symmetry/by_classes.h"

#include <algorithm>

#include "checker/fault_costs.h"
#include "checker/findings.h"
#include "checker/properties/wrong_value.h"
#include "checker/search/memory_search.h"
#include "checker/symmetry/class_models.h"
#include "checker/symmetry/class_times.h"
#include "checker/symmetry/few_ranks.h"
#include "checker/symmetry/own_edges.h"
#include "checker/symmetry/real_cycles.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace symmetry {
namespace {

// How many tasks of classes cost as much as one task of a plan: in time, and with their times in memory.
constexpr std::uint64_t followed_for_a_task = 64;
constexpr std::uint64_t timed_for_a_task = 16;

bool may_issue_in_opposite_orders(const Ports& ports, std::span<const Assumption> assumptions) {
  const auto has_several = [](const Cohort& cohort) {
    return std::ranges::count(cohort.channels, Traffic::collectives, &Channel::traffic) > 1;
  };
  return !is_among(Model::one_call_at_a_time, assumptions) &&
         std::ranges::any_of(ports.folded.cohorts, has_several) &&
         std::ranges::any_of(ports.folded.job.plan.groups, has_streams, &Group::backend);
}

class ClassJudge {
 public:
  ClassJudge(const FoldedJob& folded, const CheckOptions& options)
      : job_(folded.job), options_(options), ports_(folded), lone_(ports_), suspects_(ports_.suspects()) {
    use_.programs = static_cast<std::uint32_t>(folded.cohorts.size());
  }

  OrObstacle<Result> check() && {
    if (const std::optional<Obstacle> obstacle = judge_cohorts()) return *obstacle;
    if (!suspects_.empty()) return std::move(*this).finish(Coverage::proved);
    const Classes classes = classes_of(ports_, false, {});
    if (!admits(classes, followed_for_a_task)) return Obstacle{Obstacle::Why::too_many_classes};
    run_under_each_model(ports_, classes, options_.assumptions,
                         std::bind_front(&ClassJudge::note_hang, this));
    const bool ends = std::ranges::count(stuck_under_, Severity::error, &Assumption::gravity) == 0;
    if (ends && job_.memory_limit) judge_memory(classes);
    if (ends && may_issue_in_opposite_orders(ports_, options_.assumptions)) {
      const ClassRun run(ports_, classes, {.is_of_issue_order = true});
      if (!run.has_ended()) add_suspects(cycles_in(run)[0]);
    }
    OrObstacle<Result> judged = std::move(*this).finish(Coverage::proved);
    if (auto* result = std::get_if<Result>(&judged)) note_faults_of_timing(job_.plan, *result);
    return judged;
  }

  OrObstacle<ClassSimulation> simulate(std::uint64_t seed, bool keeps_journals) && {
    const std::optional<Pace> pace = pace_of(job_, job_.plan.faults, seed);
    if (!pace) return Obstacle{pace_of(job_, {}, seed) ? Obstacle::Why::faults : Obstacle::Why::cluster};
    if (const std::optional<Obstacle> obstacle = judge_cohorts()) return *obstacle;
    ClassTimes times{.timing = {.ranks = std::vector<Peaks>(ports_.rank_count())}};
    if (suspects_.empty()) {
      std::vector<Rank> loners;
      for (const auto& [rank, handicap] : pace->handicaps) loners.push_back(rank);
      const Classes classes = classes_of(ports_, true, loners);
      if (!admits(classes, timed_for_a_task)) return Obstacle{Obstacle::Why::too_many_classes};
      times = time_classes(classes, *pace, keeps_journals);
      if (stuck_under_.empty()) add_fault_costs(classes, times.timing);
    }
    OrObstacle<Result> judged = std::move(*this).finish(Coverage::sampled);
    if (const auto* obstacle = std::get_if<Obstacle>(&judged)) return *obstacle;
    return ClassSimulation{std::get<Result>(std::move(judged)), std::move(times.timing),
                           std::move(times.digest), std::move(times.journals)};
  }

 private:
  bool admits(const Classes& classes, std::uint64_t for_a_task) {
    constexpr std::uint64_t most = 1U << 31U;
    use_.classes = static_cast<std::uint32_t>(classes.firsts.size());
    return tasks_to_follow(ports_, classes) <= std::min(most, for_a_task * options_.limits.tasks.most);
  }

  // Its cause tells of its culprits, and the rest of its ranks have the same fault.
  void add(Finding finding, std::span<const Assumption> assumptions) {
    const std::vector<Rank> all = std::exchange(finding.ranks, {});
    findings_.add(finding, assumptions[0].model, assumptions[0].gravity, {});
    finding.culprits.clear();
    for (const auto [model, gravity] : assumptions.subspan(1)) {
      finding.culprits = {all[0]};
      findings_.add(finding, model, gravity, {});
    }
    finding.culprits = all;
    findings_.add(std::move(finding), assumptions[0].model, assumptions[0].gravity, {});
  }

  // Returns an obstacle that even an error cannot get past.
  std::optional<Obstacle> judge_cohorts() {
    const bool follows_values = has_fetches(job_.plan);
    if (follows_values && ports_.has_short_messages()) doubt_ = Obstacle{Obstacle::Why::unwritten_memory};
    for (const Finding& finding : job_.findings) add(finding, options_.assumptions);
    for (const CohortId id : ports_.cohorts()) {
      const Cohort& cohort = ports_.cohort(id);
      if (!cohort.plan.splits.empty()) return Obstacle{Obstacle::Why::uneven_splits};
      if (std::ranges::any_of(cohort.plan.messages,
                              [](const Message& message) { return message.rules.is_wildcard; }))
        return Obstacle{Obstacle::Why::recorded_calls};
      const History& own = lone_.history_of(id);
      if (is_among(Model::one_call_at_a_time, options_.assumptions) && !never_competes_for_a_turn(own))
        return Obstacle{Obstacle::Why::turns};
      const OwnRaces races = own_races_in(own);
      for (const Finding& finding : races.certain) add_race(*cause_if<causes::Race>(finding), cohort);
      if (!races.is_ruled_out) {
        doubt_ = Obstacle{Obstacle::Why::order_across_ranks};
      } else if (follows_values && !reads_only_written_bytes(own)) {
        doubt_ = Obstacle{Obstacle::Why::unwritten_memory};
      }
    }
    return std::nullopt;
  }

  void add_race(causes::Race race, const Cohort& cohort) {
    lone_.make_real(race.earlier.task, cohort.ranks[0]);
    lone_.make_real(race.later.task, cohort.ranks[0]);
    add({.kind = Kind::race,
         .cause = because(std::move(race)),
         .ranks = cohort.ranks,
         .culprits = {cohort.ranks[0]}},
        options_.assumptions);
  }

  void note_hang(const ClassRun& run, Assumption assumption) {
    constexpr std::size_t most_hops = 1000;
    stuck_under_.push_back(assumption);
    use_.stuck = std::max(use_.stuck, stuck_ranks_in(run));
    for (const Cycle& cycle : cycles_in(run)) {
      if (cycle.size() <= most_hops) {
        add_suspects(cycle);
      } else {
        findings_.add(long_cycle_finding(ports_, lone_, cycle), assumption.model, assumption.gravity, {});
      }
    }
  }

  void add_suspects(const Cycle& cycle) {
    for (const Hop& hop : cycle) suspects_.push_back(hop.spot.rank);
  }

  // Where a rank could pass the limit if its calls ended at will, one real order may show that it does.
  void judge_memory(const Classes& classes) {
    constexpr std::uint64_t work_for_all = 120'000'000;
    const std::uint64_t limit = *job_.memory_limit;
    const Allowance allowance{.work = work_for_all / std::min<std::uint64_t>(use_.programs, 64)};
    for (const CohortId id : ports_.cohorts()) {
      const History& own = lone_.history_of(id);
      if (bytes_in_all_slots(own.plan, Rank{0}) <= limit || stays_within(own, Rank{0}, limit, allowance))
        continue;
      doubt_ = Obstacle{Obstacle::Why::peak_of_memory};
      if (!admits(classes, timed_for_a_task)) return;
      // Costs differ within these classes, but any times give a real order.
      for (const Assumption& assumption : options_.assumptions) {
        const ClassRun run(ports_, classes, {assumption.model}, Pace{});
        for (Finding& finding : times_of(run, lone_, false).excesses)
          add(std::move(finding), {&assumption, 1});
      }
      return;
    }
  }

  ClassTimes time_classes(const Classes& classes, const Pace& pace, bool keeps_journals) {
    const ClassRun run(ports_, classes, {options_.assumptions[0].model}, pace);
    if (!run.has_ended()) note_hang(run, options_.assumptions[0]);
    ClassTimes times = times_of(run, lone_, keeps_journals);
    for (Finding& finding : times.excesses) add(std::move(finding), options_.assumptions);
    return times;
  }

  void add_fault_costs(const Classes& classes, Timing& timing) const {
    const std::vector<Fault>& faults = job_.plan.faults;
    const auto makespan_with = [&](std::span<const Fault> some) {
      return makespan_of(ClassRun(ports_, classes, {options_.assumptions[0].model}, pace_of(job_, some, 0)));
    };
    if (!faults.empty()) timing.makespan_without_faults = makespan_with({});
    for (auto fault = faults.begin(); fault != faults.end(); ++fault) {
      std::vector<Fault> others(faults.begin(), fault);
      others.insert(others.end(), fault + 1, faults.end());
      const double without = others.empty() ? timing.makespan_without_faults : makespan_with(others);
      timing.faults.push_back({placed_in(job_.plan, *fault), timing.makespan - without});
    }
  }

  // Whether the findings tell of each fault that was seen.
  bool explains_all(const std::vector<Finding>& findings) const {
    const auto is_told = [&](const Assumption& assumption) {
      return std::ranges::any_of(findings, [&](const Finding& finding) {
        return finding.kind == Kind::hang && std::ranges::count(finding.under, assumption.model) > 0;
      });
    };
    return ports_.suspects().empty() && std::ranges::all_of(stuck_under_, is_told);
  }

  OrObstacle<Result> finish(Coverage best) && {
    Result result = check_few_ranks(ports_, std::move(suspects_), options_);
    std::ranges::move(findings_.sorted(), std::back_inserter(result.findings));
    std::ranges::stable_sort(result.findings, {}, [](const Finding& finding) {
      return std::pair(finding.severity, finding.kind);
    });
    if (has_error(result.findings)) {
      result.remarks.clear();
    } else if (doubt_) {
      return *doubt_;
    } else if (!explains_all(result.findings)) {
      return Obstacle{Obstacle::Why::unexplained_fault};
    }
    std::vector<Model> models(options_.assumptions.size());
    std::ranges::transform(options_.assumptions, models.begin(), &Assumption::model);
    result.checked = coverage_of(job_, std::move(models), best);
    result.checked.classes = use_;
    for (const CohortId id : ports_.cohorts())
      result.checked.tasks += work_per_step(lone_.history_of(id).plan) * ports_.cohort(id).ranks.size();
    conclude(result, best == Coverage::proved ? Verdict::proved : Verdict::passed);
    if (result.verdict == Verdict::proved && job_.memory_limit)
      result.remarks.emplace_back(remarks::MemoryCountedByUse{});
    return result;
  }

  const Job& job_;
  const CheckOptions& options_;
  Ports ports_;
  LoneRank lone_;
  ClassUse use_;
  Findings findings_;
  std::vector<Rank> suspects_;
  std::vector<Assumption> stuck_under_;
  std::optional<Obstacle> doubt_;  // It stands in the way of a proof, but not of an error.
};

}  // namespace
}  // namespace symmetry

OrObstacle<Result> check_by_classes(const FoldedJob& folded, const CheckOptions& options) {
  return symmetry::ClassJudge(folded, options).check();
}

OrObstacle<ClassSimulation> simulate_by_classes(const FoldedJob& folded, const CheckOptions& options,
                                                std::uint64_t seed, bool keeps_journals) {
  ENSURE(options.assumptions.size() == 1);
  return symmetry::ClassJudge(folded, options).simulate(seed, keeps_journals);
}

}  // namespace rehearse::detail
