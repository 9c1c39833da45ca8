#include "fuzz/class_properties.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "checker/critical_path.h"
#include "checker/fault_costs.h"
#include "checker/search/picks.h"
#include "checker/symmetry/by_classes.h"
#include "report/explain/explain.h"
#include "sim/timing/by_time.h"
#include "sim/timing/timed_run.h"

namespace rehearse::detail {
namespace {

// Whether one rank of a cohort has the plan that it gets by itself. The two have different shared tables.
class PlanMatcher {
 public:
  PlanMatcher(const Plan& whole, const FoldedJob& folded, const Cohort& cohort, std::size_t member)
      : whole_(whole),
        own_(whole.ranks[cohort.ranks[member]]),
        shared_(folded.job.plan),
        cohort_(cohort),
        member_(member) {}

  bool matches() const {
    const RankPlan& other = cohort_.plan;
    const auto same_buffer = [&](const Buffer& a, const Buffer& b) {
      return whole_.types[a.type] == shared_.types[b.type] && a.initially == b.initially &&
             a.ranges == b.ranges;
    };
    const auto same_message = [&](const Message& a, const Message& b) {
      return a.direction == b.direction && a.rules == b.rules && a.buffer == b.buffer &&
             same_rank(a.peer, b.peer) && same_channel(a.channel, b.channel);
    };
    bool is_same = own_.tasks.size() == other.tasks.size() && own_.edges == other.edges &&
                   own_.ranges == other.ranges && own_.operands == other.operands &&
                   std::ranges::equal(own_.buffers, other.buffers, same_buffer) &&
                   std::ranges::equal(own_.messages, other.messages, same_message);
    for (const TaskId task : own_.tasks.ids()) is_same = is_same && same_task(task);
    return is_same;
  }

 private:
  bool same_rank(Rank real, Rank column) const {
    return column == none<Rank> ? real == none<Rank> : real == cohort_.peers[column][member_];
  }

  bool same_channel(ChannelId real, ChannelId id) const {
    const Channel channel = cohort_.real_channel(member_, id);
    const Group& a = whole_.group_of(real);
    const Group& b = shared_.groups[channel.group];
    return whole_.channels[real].traffic == channel.traffic && whole_.channels[real].tag == channel.tag &&
           whole_.names[a.name] == shared_.names[b.name] && a.members == b.members && a.backend == b.backend;
  }

  bool same_task(TaskId id) const {
    const Task& real = own_.tasks[id];
    Task other = cohort_.plan.tasks[id];
    if (whole_.sites[real.site].location != shared_.sites[other.site].location ||
        real.work.index() != other.work.index())
      return false;
    other.site = real.site;
    if (auto* compute = std::get_if<Compute>(&other.work)) {
      const Kernel& folded = shared_.kernels[compute->kernel];
      compute->kernel = std::get<Compute>(real.work).kernel;
      const Kernel& kernel = whole_.kernels[compute->kernel];
      const CostId column = cohort_.cost_of[id];
      if (kernel.function.index() != folded.function.index() ||
          kernel.cost != (column == none<CostId> ? folded.cost : cohort_.costs[column][member_]))
        return false;
    } else if (auto* collective = std::get_if<Collective>(&other.work)) {
      const auto& call = std::get<Collective>(real.work);
      if (!same_rank(call.root, collective->root) || !same_channel(call.channel, collective->channel))
        return false;
      collective->root = call.root;
      collective->channel = call.channel;
    }
    return real == other;
  }

  const Plan& whole_;
  const RankPlan& own_;
  const Plan& shared_;
  const Cohort& cohort_;
  std::size_t member_;
};

// Each of these returns what is wrong, or nothing.

std::string difference_in_plans(const Plan& whole, const FoldedJob& folded) {
  std::size_t ranks = 0;
  for (const Cohort& cohort : folded.cohorts) {
    for (std::size_t member = 0; member < cohort.ranks.size(); ++member, ++ranks) {
      if (!PlanMatcher(whole, folded, cohort, member).matches())
        return fmt::format("rank {} has another", index(cohort.ranks[member]));
    }
  }
  return ranks == whole.ranks.size() ? "" : "the cohorts have another number of ranks";
}

std::set<Rank> ranks_with(const Result& result, Kind kind, std::vector<Rank> Finding::*ranks) {
  std::set<Rank> found;
  for (const Finding& finding : result.findings) {
    if (finding.kind == kind) found.insert((finding.*ranks).begin(), (finding.*ranks).end());
  }
  return found;
}

// In full, a run stops at its first faults, so classes may also name later ones.
std::string difference_in_results(const Result& full, const Result& folded) {
  if (full.verdict != Verdict::inconclusive && full.verdict != folded.verdict)
    return fmt::format("they say {}, and it is {}", name_of(folded.verdict), name_of(full.verdict));
  if (full.checked.tasks != folded.checked.tasks) return "they count other tasks";
  if (full.findings.empty() != folded.findings.empty()) return "they have other warnings";
  const auto has = [&](Kind kind) { return !ranks_with(full, kind, &Finding::ranks).empty(); };
  for (const Finding& finding : folded.findings) {
    const std::string message = explain(finding).message;
    const bool may_be_hidden = finding.kind == Kind::hang
                                   ? has(Kind::mismatch) || folded.checked.classes->classes == 0
                                   : has(Kind::mismatch) || has(Kind::hang);
    // The search for an excess ends at the first rank that has one.
    if (finding.kind == Kind::memory && has(Kind::memory)) continue;
    if (!may_be_hidden &&
        !std::ranges::includes(ranks_with(full, finding.kind, &Finding::ranks), finding.culprits))
      return "they blame other ranks: " + message;
  }
  const auto has_opposite_orders = [](const Result& result) {
    return std::ranges::any_of(result.remarks, [](const Remark& remark) {
      return std::holds_alternative<remarks::OppositeOrders>(remark);
    });
  };
  return has_opposite_orders(full) == has_opposite_orders(folded) ? ""
                                                                  : "they differ on the order of collectives";
}

std::string difference_in_times(const Job& job, const PreparedPlan& prepared, const Joins& joins,
                                const ClassSimulation& folded, const Run& replayed) {
  const TimedRun timed = time_freely(job, prepared, joins, 0);
  const Timing& timing = folded.timing;
  if (replayed.ending != timed.run.ending || replayed.order.size() != timed.run.order.size())
    return "it gets elsewhere";
  if (timing.makespan != timed.makespan)
    return fmt::format("the makespan is {}, not {}", timed.makespan, timing.makespan);
  if (std::abs(timing.bubble - timed.bubble) > 1e-9) return "the bubble differs";
  if (folded.digest != digest_of(folded.journals)) return "the digest is not that of the journals";
  for (const Rank rank : folded.journals.ids()) {
    const auto time_of = [&](Event event) {
      return timed.times[moment_of(prepared.acts.id(rank, event.task, 0), event.phase)];
    };
    if (!std::ranges::is_sorted(folded.journals[rank], {}, time_of))
      return fmt::format("rank {} has other times", index(rank));
    const Peaks peaks = peaks_of(job.plan, rank, folded.journals[rank]);
    if (peaks.live != timing.ranks[index(rank)].live || peaks.bytes != timing.ranks[index(rank)].bytes)
      return fmt::format("rank {} has other peaks", index(rank));
  }
  if (timed.run.ending != Ending::finished) return {};
  if (timing.critical_path->compute + timing.critical_path->delay != timed.makespan)
    return "the critical path has a gap";
  Timing full{.makespan = timed.makespan};
  add_fault_costs(job, prepared, joins, 0, full);
  return std::ranges::equal(full.faults, timing.faults, {}, &FaultCost::added, &FaultCost::added)
             ? ""
             : "faults cost otherwise";
}

std::string difference_in_runs(const Job& job, Assumption assumption, const ClassSimulation& folded) try {
  if (folded.result.checked.classes->classes == 0) {
    const Scenario scenario{.lower = [&](const Picker&) { return job; }};
    return check(scenario, {{assumption}}).result.verdict == Verdict::violated ? "" : "its calls do pair";
  }
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, assumption.model);
  const Run replayed = replay(prepared, joins, folded.journals);
  const std::string difference =
      difference_in_results(judge_run(job, prepared, joins, replayed, assumption.gravity, {}), folded.result);
  return difference.empty() ? difference_in_times(job, prepared, joins, folded, replayed) : difference;
} catch (const InputError& error) {
  return error.what();
}

}  // namespace

std::optional<Breach> first_breach_of_classes(const Scenario& scenario, std::uint64_t seed, Tally& tally) {
  const FoldableLowering& lowering = *foldable_form_of(scenario);
  Job job = lower_with_seed(scenario, 0);
  const OrObstacle<FoldedJob> made = lowering.fold(lowering.rank_count);
  const auto* folded = std::get_if<FoldedJob>(&made);
  std::optional<Breach> breach;
  const auto hold = [&](const char* property, std::string difference) {
    ++tally[property];
    if (!breach && !difference.empty()) breach = Breach{property, std::move(difference)};
  };
  hold("a rank has the plan of its cohort",
       folded ? difference_in_plans(job.plan, *folded) : "no cohorts were found");
  if (breach) return breach;

  Random random(seed);
  std::vector<Assumption> assumptions =
      assumptions_for(scenario.backend, {}, random.below(4) == 0, scenario.is_connected);
  const Assumption single{assumptions[random.below(static_cast<std::uint32_t>(assumptions.size()))].model};
  if (random.below(4) == 0) assumptions = {single};
  const CheckOptions options{.assumptions = assumptions, .budget = {.runs = 200}};
  const OrObstacle<Result> checked = check_by_classes(*folded, options);
  if (const auto* result = std::get_if<Result>(&checked)) {
    hold(
        result->verdict == Verdict::proved ? "a job that its classes prove is right"
                                           : "a fault that classes find is real",
        difference_in_results(check({.lower = [&](const Picker&) { return job; }}, options).result, *result));
  } else {
    const bool is_unexplained = std::get<Obstacle>(checked).why == Obstacle::Why::unexplained_fault;
    hold("classes that give no verdict have a reason",
         is_unexplained ? "they see a fault, but cannot show it" : "");
  }
  const OrObstacle<ClassSimulation> simulated =
      simulate_by_classes(*folded, {{single}}, random.below(2) * seed, true);
  if (const auto* simulation = std::get_if<ClassSimulation>(&simulated))
    hold("a timed run of classes is one of the whole job", difference_in_runs(job, single, *simulation));
  return breach;
}

}  // namespace rehearse::detail
