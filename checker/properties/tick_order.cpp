#include "checker/properties/tick_order.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "checker/order/happens_before.h"
#include "checker/words.h"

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

std::string_view harm_of(Role earlier, Role later) {
  if (later == Role::feed || later == Role::fetch)
    return "so a step's I/O can run before its rank has launched the step";
  if (earlier == Role::feed || earlier == Role::fetch) {
    return "so the rank can report a step finished while its I/O still uses the caller's tensors";
  }
  return "so the rank's ticks can get out of step";
}

class TickChecker {
 public:
  explicit TickChecker(const History& history)
      : history_(history), words_(history.prepared), order_(history) {}

  void check(Rank rank, std::vector<Evidence>& found) {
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
        questions, [&](const Question& question) { return !breaches.contains(question.subject); },
        [&](const Question& question) { breaches[question.subject] = question; });
    // A task that escapes its source tick also pops too early, which is the same fault again.
    std::set<TaskId> blamed;
    for (const auto& [duty, question] : breaches) {
      const bool is_new = blamed.insert(duties[duty].later).second;
      if (duties[duty].queue == none<EdgeId>) {
        found.push_back(early_tick(question));
      } else if (is_new) {
        found.push_back(empty_pop(rank, duties[duty], question));
      }
    }
  }

  bool has_left_own_edges() const { return order_.has_left_own_edges(); }

 private:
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
             .message = fmt::format("{} can run before {}", words_.mention(question.later),
                                    words_.mention(question.earlier)),
             .labels = {words_.label(question.later, fmt::format("this {} must wait", name_of(later))),
                        words_.label(question.earlier, fmt::format("for this {}", name_of(earlier)))},
             .reasons = {fmt::format("no path of edges leads from {} to {} within a step",
                                     words_.name(question.earlier), words_.name(question.later)),
                         std::string(harm_of(earlier, later))},
             .help = fmt::format("add a control edge from {} to {}", words_.name(question.earlier),
                                 words_.name(question.later)),
             .ranks = {rank},
             .culprits = {rank}},
            start_of(question.earlier)};
  }

  Evidence empty_pop(Rank rank, const OrderDuty& duty, const Question& question) const {
    const RankPlan& plan = history_.plan.ranks[rank];
    const SiteId site = plan.edges[duty.queue].site;
    const bool is_outrun = plan.tasks[duty.earlier].acts < plan.tasks[duty.later].acts;
    Finding finding{
        .kind = Kind::tick_order,
        .message = fmt::format("{} can pop an empty queue", words_.mention(question.later)),
        .labels = {words_.label(question.later, "pops without waiting"),
                   words_.label(site != none<SiteId> ? site : plan.tasks[duty.earlier].site,
                                "from this queue")},
        .reasons = {is_outrun ? fmt::format("each step pushes {} and pops {}", plan.tasks[duty.earlier].acts,
                                            plan.tasks[duty.later].acts)
                              : fmt::format("no path of edges leads to it from the push by {}",
                                            words_.mention(question.earlier))},
        .ranks = {rank},
        .culprits = {rank}};
    return {finding, question.earlier == none<ActId> ? none<Moment> : start_of(question.earlier)};
  }

  const History& history_;
  Words words_;
  HappensBefore order_;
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
  std::vector<Evidence> found;
  for (const Rank rank : history.plan.ranks.ids()) checker.check(rank, found);
  return {std::move(found), checker.has_left_own_edges()};
}

}  // namespace rehearse::detail
