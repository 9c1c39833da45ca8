#include "checker/trial.h"

#include <algorithm>

#include "base/activity.h"
#include "base/error.h"
#include "base/time_limit.h"
#include "checker/describer.h"
#include "checker/judge.h"
#include "checker/order/horizon.h"
#include "checker/order/skew.h"
#include "checker/properties/issue_order.h"
#include "checker/properties/memory.h"
#include "checker/search/hang_search.h"
#include "checker/search/memory_search.h"
#include "checker/search/peak_bound.h"
#include "checker/symmetry/behaviour.h"
#include "checker/symmetry/plan_proof.h"
#include "runtime/access.h"
#include "sim/schedulers/depth_first.h"
#include "sim/turns.h"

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

Trial::Precedence precedence_of(const Evidence& evidence, const Assumption& assumption) {
  return {std::max(evidence.finding.severity, assumption.gravity), evidence.finding.kind};
}

class TrialRunner {
 public:
  TrialRunner(std::shared_ptr<const Job> job, const CheckOptions& check, const TrialOptions& options)
      : job_(std::move(job)),
        check_(check),
        options_(options),
        prepared_(job_->plan),
        judge_(*job_, prepared_, check.limits),
        trial_{.job = job_,
               .gaps = gaps_in_record(job_->plan),
               .follows_every_slice = judge_.follows_every_slice(),
               .effort = {.runs = 1, .work = work_of_a_trial(job_->plan)}} {}

  Trial run() && {
    std::vector<Assumption> open;  // One run did not hang under these, which settles nothing if turns matter.
    // With no batch to fuse, that model is `unbuffered` again.
    const auto fused = std::ranges::find(check_.assumptions, Model::fused_batches, &Assumption::model);
    const bool skips_fused = fused != check_.assumptions.end() &&
                             check_.assumptions[0].model == Model::unbuffered && !has_batch(job_->plan);
    try_first_use_ahead();
    for (const Assumption& assumption : check_.assumptions) {
      if (skips_fused && assumption.model == Model::fused_batches) continue;
      if (is_settled_without_a_run(assumption)) continue;
      if (judge_one_run(assumption) != Ending::finished) continue;
      ends_unbuffered_ = ends_unbuffered_ || assumption.model == Model::unbuffered;
      if (!Contenders(prepared_, assumption.model).empty()) open.push_back(assumption);
      if (job_->memory_limit) search_memory(assumption, *job_->memory_limit);
    }
    for (std::size_t done = 0; done < open.size(); ++done)
      search(open[done], options_.allowance.less(trial_.effort).share(open.size() - done));
    for (std::size_t i = 0, count = trial_.findings.size(); skips_fused && i < count; ++i) {
      if (trial_.findings[i].second.model == Model::unbuffered)
        trial_.findings.emplace_back(Finding(trial_.findings[i].first), *fused);
    }
    if (trial_.best.first != Severity::error && !is_assumed(Model::one_call_at_a_time))
      trial_.opposite_orders = find_opposite_orders(prepared_);
    trial_.shortcuts.fused_skipped = skips_fused ? 1 : 0;
    trial_.shortcuts += judge_.shortcuts();
    return std::move(trial_);
  }

 private:
  bool is_assumed(Model model) const {
    return std::ranges::count(check_.assumptions, model, &Assumption::model) > 0;
  }

  // `first_use` only adds waits to `unbuffered`. So a run that finishes under it serves both.
  void try_first_use_ahead() {
    if (check_.assumptions[0].model != Model::unbuffered || !is_assumed(Model::first_use)) return;
    DepthFirstScheduler scheduler;
    Run run = simulate(prepared_, Joins(prepared_.pairing, Model::first_use), scheduler);
    ends_at_first_use_ = run.ending == Ending::finished;
    if (ends_at_first_use_) unbuffered_run_ = std::move(run);
  }

  // Buffering only lets calls finish sooner. So where none competes, what ends without it ends with it too.
  bool is_settled_without_a_run(const Assumption& assumption) {
    const bool is_known_to_end = assumption.model == Model::buffered
                                     ? ends_unbuffered_
                                     : assumption.model == Model::first_use && ends_at_first_use_;
    if (!is_known_to_end || prepared_.calls_compete) return false;
    const std::optional<std::vector<Evidence>>& found = judge_.in_every_finished_run();
    // An example is needed only if this model makes the finding graver.
    if (!found || std::ranges::any_of(*found, [&](const Evidence& evidence) {
          return precedence_of(evidence, assumption) < trial_.best;
        }))
      return false;
    for (const Evidence& evidence : *found) trial_.findings.emplace_back(evidence.finding, assumption);
    ++(assumption.model == Model::buffered ? trial_.shortcuts.buffered_skipped
                                           : trial_.shortcuts.first_use_shared);
    return true;
  }

  Ending judge_one_run(const Assumption& assumption) {
    const Joins joins(prepared_.pairing, assumption.model);
    DepthFirstScheduler scheduler;
    const Run run = unbuffered_run_ ? *std::exchange(unbuffered_run_, std::nullopt)
                                    : simulate(prepared_, joins, scheduler);
    record(job_, assumption, prepared_, joins, run, judge_.examine(joins, run));
    // A rank's peak of memory is no part of its behaviour.
    if (&assumption != check_.assumptions.data() || options_.ranks_to_compare.empty() || job_->memory_limit)
      return run.ending;
    const History history(prepared_, joins, run);
    for (const Rank rank : options_.ranks_to_compare) {
      if (const auto behaviour = behaviour_of(history, rank)) trial_.behaviours[rank] = *behaviour;
    }
    return run.ending;
  }

  // Turns only take orders away, so a hang is all that the one run can have missed.
  void search(const Assumption& assumption, const Allowance& allowance) {
    const std::shared_ptr<const Job> job = job_->plan.repeats ? with_steps_for_turns(assumption.model) : job_;
    const PreparedPlan prepared(job->plan);
    const Joins joins(prepared.pairing, assumption.model);
    const HangSearch found =
        search_for_hang(prepared, joins, allowance, options_.threads, [&](const Effort& effort) {
          if (options_.progress) options_.progress(trial_.effort + effort);
        });
    trial_.effort += found.effort;
    if (found.hang) {
      std::vector<Evidence> hangs = Judge(*job, prepared, check_.limits).examine(joins, *found.hang);
      std::erase_if(hangs, [](const Evidence& evidence) { return evidence.finding.kind != Kind::hang; });
      record(job, assumption, prepared, joins, *found.hang, hangs);
    } else if (!found.is_complete) {
      trial_.gaps.insert(gaps::TurnsLeft{assumption.model});
    }
  }

  void search_memory(const Assumption& assumption, std::uint64_t limit) {
    const auto is_known = [&](const auto& found) {
      return found.first.kind == Kind::memory && found.second.model == assumption.model;
    };
    if (std::ranges::any_of(trial_.findings, is_known)) return;
    std::vector<Rank> at_risk;
    for (const Rank rank : job_->plan.ranks.ids()) {
      if (bytes_in_all_slots(job_->plan, rank) > limit) at_risk.push_back(rank);
    }
    if (job_->plan.repeats && !at_risk.empty()) drop_plainly_safe(at_risk, assumption.model, limit);
    if (at_risk.empty()) return;

    const std::shared_ptr<const Job> job =
        job_->plan.repeats ? with_steps_for_memory(assumption.model, at_risk) : job_;
    const PreparedPlan prepared(job->plan);
    const Joins joins(prepared.pairing, assumption.model);
    DepthFirstScheduler scheduler;
    const Run run = simulate(prepared, joins, scheduler);
    const History history(prepared, joins, run);
    for (const Rank rank : at_risk) {
      const ExcessSearch found =
          search_for_excess(history, rank, limit, options_.allowance.less(trial_.effort));
      trial_.effort += found.effort;
      if (found.excess) {
        std::vector<Evidence> excesses;
        for (Finding& finding : find_memory_excess(History(prepared, joins, *found.excess), limit))
          excesses.push_back({std::move(finding)});
        ENSURE(!excesses.empty());
        return record(job, assumption, prepared, joins, *found.excess, excesses);
      }
      if (found.is_complete) continue;
      const bool is_spent = options_.allowance.less(trial_.effort).is_spent();
      trial_.gaps.insert(gaps::PeaksLeft{assumption.model, rank, is_spent});
      if (is_spent) return;
    }
  }

  // For these ranks, nobody need find out how far the others can get ahead.
  void drop_plainly_safe(std::vector<Rank>& ranks, Model model, std::uint64_t limit) const {
    const Joins joins(prepared_.pairing, model);
    DepthFirstScheduler scheduler;
    const Run run = simulate(prepared_, joins, scheduler);
    const History history(prepared_, joins, run);
    std::erase_if(ranks, [&](Rank rank) {
      return bound_on_peak(history, rank) <= limit && ends_first_step_before_last(history, rank);
    });
  }

  std::shared_ptr<const Job> with_steps_for_memory(Model model, const std::vector<Rank>& ranks) {
    return with_steps_for(model, gaps::UnboundedSkew::Rivalry::memory, [&](Rank rank, TaskId task) {
      bool holds = false;
      for_each_access(job_->plan.ranks[rank], job_->plan.ranks[rank].tasks[task],
                      [&](const Access&) { holds = true; });
      return holds && std::ranges::binary_search(ranks, rank);
    });
  }

  std::shared_ptr<const Job> with_steps_for_turns(Model model) {
    const Contenders contenders(prepared_, model);
    return with_steps_for(model, gaps::UnboundedSkew::Rivalry::turns,
                          [&](Rank rank, TaskId task) { return contenders.has(rank, task); });
  }

  // As many as these tasks need to do to one another all that they can.
  std::shared_ptr<const Job> with_steps_for(Model model, gaps::UnboundedSkew::Rivalry rivalry,
                                            const std::function<bool(Rank, TaskId)>& is_member) {
    const Skew skew = skew_among(job_->plan, model, is_member);
    if (skew.is_bounded) {
      const auto job = std::make_shared<Job>(*job_);
      job->plan.steps = skew.steps;
      return job;
    }
    const auto name = [&](Skew::Member member) {
      return Describer(prepared_).name(prepared_.acts.id(member.rank, member.task, 0));
    };
    trial_.gaps.insert(gaps::UnboundedSkew{model, rivalry, skew.leader.rank, name(skew.leader),
                                           skew.laggard.rank, name(skew.laggard), skew.steps - 1,
                                           job_->plan.steps});
    return job_;
  }

  void record(const std::shared_ptr<const Job>& job, const Assumption& assumption,
              const PreparedPlan& prepared, const Joins& joins, const Run& run,
              const std::vector<Evidence>& found) {
    for (const Evidence& evidence : found) trial_.findings.emplace_back(evidence.finding, assumption);
    const auto precedence = [&](const Evidence& evidence) { return precedence_of(evidence, assumption); };
    const auto first = std::ranges::min_element(found, {}, precedence);
    const Trial::Precedence own = first == found.end() ? Trial::no_finding : precedence(*first);
    if (own >= trial_.best && (trial_.example.job || !options_.needs_example)) return;
    trial_.best = own;
    if (first == found.end() && prepared.acts.size() > check_.most_acts_to_keep) {
      trial_.example = {job, assumption};
      return;
    }
    if (first == found.end() || first->put_off == none<Moment>) {
      trial_.example = {job, assumption, journals_of(prepared, run)};
      return;
    }
    DepthFirstScheduler scheduler(first->put_off);
    trial_.example = {job, assumption, journals_of(prepared, simulate(prepared, joins, scheduler))};
  }

  std::shared_ptr<const Job> job_;
  const CheckOptions& check_;
  const TrialOptions& options_;
  PreparedPlan prepared_;
  Judge judge_;
  Trial trial_;
  bool ends_unbuffered_ = false;
  bool ends_at_first_use_ = false;
  std::optional<Run> unbuffered_run_;  // For the first model, if it has been made ahead.
};

// It takes the job only if it proves it.
std::optional<Trial> try_by_classes(Job& job, const CheckOptions& check, const TrialOptions& options) {
  constexpr std::size_t fewest_ranks = 8;
  constexpr std::uint64_t fewest_acts = 50'000;
  const std::size_t ranks = job.plan.ranks.size();
  const std::uint64_t acts_in_a_step = acts_per_step(job.plan);
  const std::uint64_t acts = acts_in_a_step * job.plan.steps;
  if (ranks < fewest_ranks || acts < fewest_acts || acts <= check.most_acts_to_keep ||
      acts_in_a_step > check.limits.tasks.most || !options.ranks_to_compare.empty())
    return std::nullopt;
  const TimeLimit endless(TimeLimit::Deadline{});  // It stands for the runs that are made on any budget.
  const std::optional<PlanProof> proof = prove_by_classes(job, check, ranks / 2);
  if (!proof) return std::nullopt;
  const auto proved = std::make_shared<const Job>(std::move(job));
  return Trial{.job = proved,
               .example = {proved, check.assumptions[0]},
               .follows_every_slice = proof->follows_every_slice,
               .effort = {.runs = 1, .work = work_of_a_trial(proved->plan)},
               .classes = proof->classes};
}

}  // namespace

Trial try_job(Job job, const CheckOptions& check, const TrialOptions& options) {
  extend_to_horizon(job, check.limits.tasks);
  if (std::optional<Trial> proved = try_by_classes(job, check, options)) return *std::move(proved);
  note_activity("checking");
  require_within(job.plan, check.limits.tasks);
  return TrialRunner(std::make_shared<const Job>(std::move(job)), check, options).run();
}

std::uint64_t work_of_a_trial(const Plan& plan) {
  constexpr std::uint64_t set_up_as_acts = 30;
  constexpr std::uint64_t work_for_an_act = 24;
  return (acts_per_step(plan) * plan.steps + set_up_as_acts) * work_for_an_act;
}

}  // namespace rehearse::detail
