#include "checker/shrink/shrink.h"

#include <algorithm>
#include <bit>
#include <set>

#include "checker/shrink/isolate.h"
#include "checker/shrink/mend.h"
#include "checker/shrink/pieces.h"
#include "checker/shrink/remove.h"
#include "checker/shrink/simplify.h"
#include "plan/causes/cause.h"
#include "plan/validate.h"

namespace rehearse::detail {
namespace {

CheckOutcome check_job(const Job& job, const CheckOptions& options) {
  return check({[&](const Picker&) { return job; }}, options);
}

std::size_t count_of_messages(const Plan& plan) {
  std::size_t count = 0;
  for (const RankPlan& rank : plan.ranks) count += rank.messages.size();
  return count;
}

// Goes through the items in ever smaller runs, and drops each run that `remove` accepts.
template <class Item, class Remove>
bool remove_in_halves(std::vector<Item> items, const Remove& remove) {
  const std::size_t before = items.size();
  for (std::size_t run = std::bit_ceil(items.size()); run > 0; run /= 2) {
    // From the end, because what comes later depends on what comes earlier.
    for (std::size_t end = items.size(); end > 0;) {
      const std::size_t begin = end - std::min(end, run);
      const std::optional<bool> is_removed = remove(std::span<const Item>(items).subspan(begin, end - begin));
      if (!is_removed) return false;
      if (*is_removed)
        items.erase(items.begin() + static_cast<std::ptrdiff_t>(begin),
                    items.begin() + static_cast<std::ptrdiff_t>(end));
      end = begin;
    }
  }
  return items.size() < before;
}

class Shrinker {
 public:
  Shrinker(const Job& job, const Result& result, const Finding& finding, CheckOptions options)
      : options_(std::move(options)), original_(finding), shrunk_{job, finding} {
    constexpr std::uint64_t least_work = 4'000'000;
    constexpr std::uint64_t checks_of_the_whole = 40;
    for (const Finding& other : result.findings) known_.emplace(other.kind, locations_of(other, 1));
    for (const Rank rank : job.plan.ranks.ids()) shrunk_.ranks_before.push_back(rank);
    work_left_ = least_work + checks_of_the_whole * acts_per_step(job.plan) * job.plan.steps;
  }

  std::optional<Shrunk> run() && {
    const auto drop_the_incidental = [steps = shrunk_.job.plan.steps, kind = original_.kind](Job& job) {
      job.plan.steps = steps;
      job.picks.clear();
      // Both name tasks by their positions, which shrinking changes.
      job.plan.recording.reset();
      for (RankPlan& rank : job.plan.ranks) rank.first_after_gap = none<TaskId>;
      std::erase_if(job.findings,
                    [](const Finding& finding) { return finding.kind != Kind::invalid_schedule; });
      std::erase_if(job.plan.faults,
                    [](const Fault& fault) { return !fault.halts() || fault.task == none<TaskId>; });
      if (kind != Kind::memory) job.memory_limit.reset();
    };
    if (!attempt(drop_the_incidental)) return std::nullopt;
    mended_ = mended(shrunk_.job, original_, [&, reserve = work_left_ / 2](const Job& job) {
      return work_left_ > reserve && is_right(job);
    });
    simplify();
    attempt([](Job& job) { separate_sites(job.plan); });
    if (model() != Model::first_use && has_traffic(shrunk_.job.plan, Traffic::first_use))
      attempt(remove_connecting);
    choose_what_to_keep();
    for (bool has_shrunk = true; has_shrunk;) {
      // Isolated, an output's fetches go only with their ranks, or an owner would seem to omit one.
      has_shrunk = (!is_isolated_ || original_.kind != Kind::ownership) && remove_pieces();
      has_shrunk = remove_some_ranks() || has_shrunk;
      // A collective's sizes can depend on how many members it has.
      const bool could_help =
          !has_shrunk && original_.kind == Kind::hang && shrunk_.job.plan.ranks.size() > 2;
      if (could_help && !std::exchange(has_tried_without_data_, true))
        has_shrunk = remove_ranks_without_data();
    }
    remove_operands();
    attempt([](Job& job) { remove_clutter(job.plan); });
    shrunk_.is_minimal = work_left_ > 0;
    return std::move(shrunk_);
  }

 private:
  Model model() const { return options_.assumptions[0].model; }

  // The first form that still shows the finding is taken. If none does, the job is cut down as it is.
  void simplify() {
    const Job& job = shrunk_.job;
    const auto as_single_acts = [](std::uint32_t steps) {
      return [steps](Job& edited) {
        forget_numbers(edited);
        edited.plan.steps = steps;
        unroll(edited.plan, false);
        zero_unwritten_buffers(edited.plan);
      };
    };
    const auto as_one_step = [](Job& edited) {
      forget_numbers(edited);
      forget_data(edited.plan);
      edited.plan.steps = 1;
      unroll(edited.plan, true);
    };
    const auto as_bare_actors = [](Job& edited) {
      forget_numbers(edited);
      forget_data(edited.plan);
    };
    const auto without_updates = [](Job& edited) {
      if (!edited.reference.graph()) return;
      const auto graph = std::make_shared<Graph>(*edited.reference.graph());
      graph->updates.clear();
      edited.reference = Reference(edited.reference.program(), graph);
    };
    if (original_.kind == Kind::wrong_value &&
        isolate(isolate_wrong_value(job, original_, model(), options_.limits))) {
      formula_ = fetched_formula(job.plan, model(), options_.limits);
      return;
    }
    if (original_.kind == Kind::ownership && isolate(isolate_ownership(job, original_))) return;
    if (original_.kind == Kind::tick_order && attempt(as_one_step)) return;
    for (std::uint32_t steps = 1; steps < 2 * job.plan.steps; steps *= 2) {
      if (attempt(as_single_acts(std::min(steps, job.plan.steps)))) return;
    }
    if (!attempt(as_bare_actors) && !attempt(forget_numbers)) attempt(without_updates);
  }

  bool isolate(const std::optional<Isolation>& isolation) {
    is_isolated_ = isolation.has_value();
    is_isolated_ = is_isolated_ && attempt(isolation->edit);
    if (is_isolated_) isolation_ = *isolation;
    return is_isolated_;
  }

  void choose_what_to_keep() {
    const Plan& plan = shrunk_.job.plan;
    const auto keep = [&](const RankPlan& own, const Task& task) {
      kept_.insert(task.site);
      if (const auto* exchange = std::get_if<Exchange>(&task.work)) {
        for (const Message& message : own.messages_of(*exchange)) kept_.insert(message.site);
      }
    };
    if (!mended_ && is_about_pairing(original_.kind))
      kept_ = ill_paired_calls(plan, {original_.culprits.begin(), original_.culprits.end()});
    for (const auto& [rank, task] : isolation_.tasks_to_keep)
      keep(plan.ranks[rank], plan.ranks[rank].tasks[task]);
    if (original_.kind != Kind::invalid_schedule) return;
    const std::set<Location> places = locations_of(original_);
    for (const RankPlan& own : plan.ranks) {
      for (const Task& task : own.tasks) {
        if (places.contains(plan.sites[task.site].location)) keep(own, task);
      }
    }
  }

  bool remove_pieces() {
    const Job& job = mended_ ? *mended_ : shrunk_.job;
    return remove_in_halves(
        pieces_of(job.plan, kept_, job.reference.graph() != nullptr), [&](std::span<const Piece> pieces) {
          std::vector<SiteId> sites;
          for (const Piece& piece : pieces) sites.insert(sites.end(), piece.begin(), piece.end());
          return attempt_while_work_is_left([sites](Job& edited) { remove_sites(edited, sites); });
        });
  }

  bool remove_some_ranks() {
    if (shrunk_.job.reference.graph()) return false;  // Its placements name them.
    const Plan& plan = shrunk_.job.plan;
    std::vector<Rank>& before = shrunk_.ranks_before;
    std::set<Rank> needed(isolation_.ranks_to_keep.begin(), isolation_.ranks_to_keep.end());
    for (const Rank rank : plan.ranks.ids()) {
      for (const Task& task : plan.ranks[rank].tasks) {
        if (kept_.contains(task.site)) needed.insert(before[index(rank)]);
      }
      for (const Message& message : plan.ranks[rank].messages) {
        if (kept_.contains(message.site)) needed.insert({before[index(rank)], before[index(message.peer)]});
      }
    }
    std::vector<Rank> candidates = before;
    std::erase_if(candidates, [&](Rank rank) { return needed.contains(rank); });
    return remove_in_halves(candidates, [&](std::span<const Rank> gone) {
      std::vector<Rank> now;
      for (const Rank rank : gone)
        now.push_back(id_at<Rank>(std::ranges::lower_bound(before, rank) - before.begin()));
      const std::optional<bool> is_removed =
          attempt_while_work_is_left([now](Job& job) { remove_ranks(job, now); });
      if (is_removed == true)
        std::erase_if(before, [&](Rank rank) { return std::ranges::binary_search(gone, rank); });
      return is_removed;
    });
  }

  bool remove_ranks_without_data() {
    auto with_data = std::pair(shrunk_, mended_);
    if (attempt([](Job& job) { forget_data(job.plan); }) && remove_some_ranks()) return true;
    std::tie(shrunk_, mended_) = std::move(with_data);
    return false;
  }

  void remove_operands() {
    std::vector<std::pair<SiteId, std::size_t>> operands;
    for (const RankPlan& own : shrunk_.job.plan.ranks) {
      for (const Task& task : own.tasks) {
        const std::size_t count =
            shrunk_.job.plan.function_if<Opaque>(task) ? std::get<Compute>(task.work).inputs.count : 0;
        for (std::size_t operand = count; operand-- > 0;) operands.emplace_back(task.site, operand);
      }
    }
    for (const auto& operand : operands)
      attempt_while_work_is_left(
          [operand](Job& job) { remove_operand(job.plan, operand.first, operand.second); });
  }

  std::optional<bool> attempt_while_work_is_left(const JobEdit& edit) {
    return work_left_ > 0 ? std::optional(attempt(edit)) : std::nullopt;
  }

  bool attempt(const JobEdit& edit) try {
    Job job = shrunk_.job;
    pay_for(job.plan);
    edit(job);
    validate(job);
    const Result result = check_job(job, options_).result;
    const auto same =
        std::ranges::find_if(result.findings, [&](const Finding& finding) { return is_same(finding); });
    if (same == result.findings.end() ||
        std::ranges::any_of(result.findings, [&](const Finding& finding) { return is_new(finding); }))
      return false;
    if (formula_ && fetched_formula(job.plan, model(), options_.limits) != *formula_) return false;
    if (std::optional<Job> mended = mended_) {
      edit(*mended);
      if (count_of_messages(mended->plan) != count_of_messages(job.plan) || !is_right(*mended)) return false;
      mended_ = std::move(mended);
    }
    shrunk_.job = std::move(job);
    shrunk_.finding = *same;
    shrunk_.edits.push_back(edit);
    return true;
  } catch (const InputError&) {
    return false;
  }

  bool is_right(const Job& job) try {
    pay_for(job.plan);
    validate(job);
    return check_job(job, options_).result.verdict == Verdict::proved;
  } catch (const InputError&) {
    return false;
  }

  void pay_for(const Plan& plan) {
    constexpr std::uint64_t set_up_as_acts = 50;
    constexpr std::uint64_t sites_as_one_act = 16;
    work_left_ -= std::min(
        work_left_, set_up_as_acts + acts_per_step(plan) * plan.steps + plan.sites.size() / sites_as_one_act);
  }

  bool is_same(const Finding& finding) const {
    if (finding.kind != original_.kind || finding.severity != Severity::error) return false;
    if (is_isolated_ || mended_ || finding.kind == Kind::memory) return true;
    if (finding.kind != Kind::hang) return locations_of(finding, 2) == locations_of(original_, 2);
    const std::set<Location> places = locations_of(original_);
    const auto is_cycle = [](const Finding& hang) { return cause_if<causes::WaitCycle>(hang) != nullptr; };
    return is_cycle(finding) == is_cycle(original_) &&
           std::ranges::any_of(locations_of(finding),
                               [&](Location location) { return places.contains(location); });
  }

  // One fault can show at many places, and some only once others are gone. But where values are not isolated,
  // a cut can leave a reader without its value.
  bool is_new(const Finding& finding) const {
    if (finding.severity != Severity::error || mended_ || is_same(finding)) return false;
    if (finding.kind == Kind::wrong_value || finding.kind == Kind::ownership)
      return !known_.contains({finding.kind, locations_of(finding, 1)});
    const auto next = known_.lower_bound({finding.kind, {}});
    return next == known_.end() || next->first != finding.kind;
  }

  CheckOptions options_;
  Finding original_;
  std::set<std::pair<Kind, std::set<Location>>> known_;
  Shrunk shrunk_;
  std::optional<Job> mended_;  // If the cause is known, the job without it. It takes every cut too.
  bool is_isolated_ = false;
  Isolation isolation_;
  std::optional<std::string> formula_;  // The wrong value, which must stay the same wrong value.
  std::set<SiteId> kept_;
  bool has_tried_without_data_ = false;
  std::uint64_t work_left_ = 0;
};

}  // namespace

std::optional<Shrunk> shrink(const Job& job, const CheckOptions& given) {
  CheckOptions options = given;
  options.assumptions = {{given.assumptions[0].model}};
  options.progress = {};
  options.samples_numbers = false;
  CheckOutcome outcome = check_job(job, options);
  if (outcome.result.verdict != Verdict::violated) {
    options.samples_numbers = true;
    outcome = check_job(job, options);
  }
  // A reader's finding goes along as it is, so it is better to cut down to what follows from it.
  std::vector<Finding> errors = outcome.result.findings;
  std::erase_if(errors, [](const Finding& finding) { return finding.severity != Severity::error; });
  std::ranges::stable_partition(
      errors, [](const Finding& finding) { return finding.kind != Kind::invalid_schedule; });
  if (errors.empty()) return std::nullopt;
  // Most cuts lose the fault, and a search that finds nothing takes longest.
  options.budget = {.runs = 2 * outcome.result.checked.search.runs + 1000};
  return Shrinker(*outcome.example.job, outcome.result, errors[0], options).run();
}

}  // namespace rehearse::detail
