#include "checker/properties/tick_order.h"

#include <algorithm>
#include <map>
#include <set>

#include "checker/describer.h"
#include "checker/order/happens_before.h"
#include "checker/order/repeated_faults.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

// `later` must not start before `earlier` has finished.
struct OrderDuty {
  TaskId earlier;
  TaskId later;
  EdgeId queue = none<EdgeId>;  // Then it holds for each act, and else for each step.
};

// A fetch uses the caller's tensors whatever role its plan gives it.
Role role_of(const Plan& plan, const Task& task) {
  return plan.function_if<Fetch>(task) ? Role::fetch : task.role;
}

std::vector<OrderDuty> duties_of(const Plan& whole, const RankPlan& plan) {
  std::map<Role, std::vector<TaskId>> levels;
  for (const TaskId task : plan.tasks.ids()) {
    const Role role = role_of(whole, plan.tasks[task]);
    if (role != Role::compute) levels[role == Role::fetch ? Role::feed : role].push_back(task);
  }
  std::vector<OrderDuty> duties;
  std::span<const TaskId> above;
  for (const auto& [role, tasks] : levels) {
    for (const TaskId earlier : std::exchange(above, tasks)) {
      for (const TaskId later : tasks) duties.push_back({earlier, later});
    }
  }
  for (const EdgeId id : plan.edges.ids()) {
    const Edge& edge = plan.edges[id];
    if (edge.kind == EdgeKind::queue && edge.to != none<TaskId>) duties.push_back({edge.from, edge.to, id});
  }
  return duties;
}

class TickChecker {
 public:
  explicit TickChecker(const History& history)
      : history_(history), describe_(history.prepared), order_(history), repeats_(history, order_) {}

  void check(Rank rank) {
    const std::vector<OrderDuty> duties = duties_of(history_.plan, history_.plan.ranks[rank]);
    std::vector<Question> questions;
    std::map<std::uint32_t, Question> breaches;  // The first of each duty.
    for (std::uint32_t duty = 0; duty < duties.size(); ++duty) {
      for_each_instance(rank, duties[duty], [&](ActId earlier, ActId later) {
        if (!history_.happened(start_of(later))) return;
        if (earlier == none<ActId>) {
          breaches.try_emplace(duty, Question{earlier, later, duty});
        } else {
          questions.push_back({earlier, later, duty});
        }
      });
    }
    order_.ask(
        questions,
        [&](const Question& question) {
          if (breaches.contains(question.subject)) return false;
          const auto [later, earlier] = sites_of(rank, duties[question.subject]);
          return !repeats_.takes_over(later, earlier, question);
        },
        [&](const Question& question) { breaches[question.subject] = question; });
    // A task that escapes its source tick also pops too early, which is the same fault again.
    std::set<TaskId> blamed;
    for (const auto& [duty, question] : breaches) {
      const bool is_new = blamed.insert(duties[duty].later).second;
      const bool is_pop = duties[duty].queue != none<EdgeId>;
      if (is_pop && !is_new) continue;
      const auto [later, earlier] = sites_of(rank, duties[duty]);
      repeats_.note(later, earlier, found_.size());
      found_.push_back(is_pop ? empty_pop(rank, duties[duty], question) : early_tick(question));
    }
  }

  TickFaults finish() && {
    repeats_.settle(found_);
    return {std::move(found_), order_.has_left_own_edges()};
  }

 private:
  // Of the later task, and of the queue or else the earlier task.
  std::pair<SiteId, SiteId> sites_of(Rank rank, const OrderDuty& duty) const {
    const RankPlan& plan = history_.plan.ranks[rank];
    const SiteId queue = duty.queue == none<EdgeId> ? none<SiteId> : plan.edges[duty.queue].site;
    return {plan.tasks[duty.later].site, queue != none<SiteId> ? queue : plan.tasks[duty.earlier].site};
  }

  // Calls `visit(earlier, later)`. A pop that has no push at all gets none.
  template <class Visit>
  void for_each_instance(Rank rank, const OrderDuty& duty, const Visit& visit) const {
    const std::uint32_t steps = history_.plan.steps;
    const std::uint32_t earlier_acts = history_.plan.ranks[rank].tasks[duty.earlier].acts;
    const std::uint32_t later_acts = history_.plan.ranks[rank].tasks[duty.later].acts;
    const Acts& acts = history_.acts;
    for (std::uint32_t step = 0; step < steps && duty.queue == none<EdgeId>; ++step) {
      visit(acts.id(rank, duty.earlier, (step + 1) * earlier_acts - 1),
            acts.id(rank, duty.later, step * later_acts));
    }
    for (std::uint32_t item = 0; item < steps * later_acts && duty.queue != none<EdgeId>; ++item) {
      visit(item < steps * earlier_acts ? acts.id(rank, duty.earlier, item) : none<ActId>,
            acts.id(rank, duty.later, item));
    }
  }

  Evidence early_tick(const Question& question) const {
    const Role earlier = role_of(history_.plan, history_.acts.task(question.earlier));
    const Role later = role_of(history_.plan, history_.acts.task(question.later));
    const Rank rank = history_.acts[question.later].rank;
    return {{.kind = Kind::tick_order,
             .cause = because(causes::EarlyTick{describe_.mention(question.earlier), earlier,
                                                describe_.mention(question.later), later}),
             .ranks = {rank},
             .culprits = {rank}},
            start_of(question.earlier)};
  }

  Evidence empty_pop(Rank rank, const OrderDuty& duty, const Question& question) const {
    const RankPlan& plan = history_.plan.ranks[rank];
    causes::EmptyPop cause{.pop = describe_.mention(question.later),
                           .queue = history_.plan.place_of(sites_of(rank, duty).second),
                           .pushes_per_step = plan.tasks[duty.earlier].acts,
                           .pops_per_step = plan.tasks[duty.later].acts};
    if (cause.pushes_per_step >= cause.pops_per_step) cause.push = describe_.mention(question.earlier);
    const Finding finding{
        .kind = Kind::tick_order, .cause = because(std::move(cause)), .ranks = {rank}, .culprits = {rank}};
    return {finding, question.earlier == none<ActId> ? none<Moment> : start_of(question.earlier)};
  }

  const History& history_;
  Describer describe_;
  HappensBefore order_;
  RepeatedFaults repeats_;
  std::vector<Evidence> found_;
};

}  // namespace

bool has_ticks(const Plan& plan) {
  return plan.repeats && std::ranges::any_of(plan.ranks, [&](const RankPlan& rank) {
           return !duties_of(plan, rank).empty();
         });
}

TickFaults find_tick_faults(const History& history) {
  if (!history.plan.repeats) return {};
  TickChecker checker(history);
  for (const Rank rank : history.plan.ranks.ids()) checker.check(rank);
  return std::move(checker).finish();
}

}  // namespace rehearse::detail
