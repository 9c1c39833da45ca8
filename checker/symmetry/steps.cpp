#include "checker/symmetry/steps.h"

#include <algorithm>

#include "base/error.h"

namespace rehearse::detail::symmetry {
namespace {

bool is_fused(const Ports& ports, CohortId id, const Exchange& exchange, Model model) {
  const Cohort& cohort = ports.cohort(id);
  const ChannelId channel = cohort.plan.messages_of(exchange)[0].channel;
  const bool connects = cohort.channels[channel].traffic == Traffic::first_use;
  return has_streams(ports.backend_of(id, channel)) &&
         model == (connects ? Model::first_use : Model::fused_batches);
}

bool waits(const Cohort& cohort, const Message& message, Model model) {
  if (cohort.channels[message.channel].traffic == Traffic::first_use) return model == Model::first_use;
  if (message.direction == Direction::receive) return true;
  return message.rules.mode == SendMode::standard ? model != Model::buffered
                                                  : message.rules.mode != SendMode::buffered;
}

void set_stance(Step& step, const Cohort& cohort, const Collective& collective, Model model) {
  const bool is_root = collective.root == Rank{0};
  if (cohort.channels[collective.channel].traffic == Traffic::first_use && model != Model::first_use) return;
  step.kind = Step::Kind::collective;
  if (model != Model::buffered) return;
  step.awaits_only_the_root = flows_from_root(collective.pattern);
  step.waits = step.awaits_only_the_root ? !is_root : !flows_to_root(collective.pattern) || is_root;
  step.is_awaited = !step.awaits_only_the_root || is_root;
}

Steps steps_in_issue_order(const Ports& ports, CohortId id) {
  const RankPlan& plan = ports.cohort(id).plan;
  Steps steps{.lanes = {{}}};
  for (const TaskId task : plan.tasks.ids()) {
    const auto* collective = std::get_if<Collective>(&plan.tasks[task].work);
    const bool is_queued = collective && plan.lanes[plan.tasks[task].lane].kind == LaneKind::queue &&
                           has_streams(ports.backend_of(id, collective->channel));
    steps.tasks.add({.kind = is_queued ? Step::Kind::collective : Step::Kind::local,
                     .place = index(task),
                     .needs = index(task) == 0 ? Stretch{} : Stretch{index(task) - 1, 1}});
    steps.lanes[0].push_back(task);
  }
  steps.needs = steps.lanes[0];
  return steps;
}

Steps steps_under(const Ports& ports, CohortId id, Model model, bool fuses) {
  const Cohort& cohort = ports.cohort(id);
  const RankPlan& plan = cohort.plan;
  const Lists<TaskId, TaskId> sources(plan.tasks.size(), [&](const auto& add) {
    for (const Edge& edge : plan.edges) {
      ENSURE(edge.from < edge.to && edge.depth == unbounded && edge.kind != EdgeKind::queue);
      add(edge.to, edge.from);
    }
  });
  Steps steps{.lanes = std::vector<std::vector<TaskId>>(plan.lanes.size())};
  for (const TaskId task : plan.tasks.ids()) {
    const Task& own = plan.tasks[task];
    std::vector<TaskId>& lane = steps.lanes[index(own.lane)];
    ENSURE(own.acts == 1 && plan.lanes[own.lane].order[lane.size()] == task);
    Step step{.lane = index(own.lane), .place = static_cast<std::uint32_t>(lane.size())};
    step.needs.first = static_cast<std::uint32_t>(steps.needs.size());
    if (!lane.empty() && !plan.tasks[lane.back()].detached) steps.needs.push_back(lane.back());
    steps.needs.insert(steps.needs.end(), sources[task].begin(), sources[task].end());
    step.needs.count = static_cast<std::uint32_t>(steps.needs.size()) - step.needs.first;
    lane.push_back(task);
    if (const auto* collective = std::get_if<Collective>(&own.work))
      set_stance(step, cohort, *collective, model);
    if (const auto* exchange = std::get_if<Exchange>(&own.work)) {
      step.kind = fuses && is_fused(ports, id, *exchange, model) ? Step::Kind::fused : Step::Kind::exchange;
      step.messages = exchange->messages;
      if (step.kind == Step::Kind::fused) step.fused = steps.fused_count++;
    }
    steps.tasks.add(step);
  }
  for (const Message& message : plan.messages)
    steps.message_waits.push_back(waits(cohort, message, model) ? 1 : 0);
  return steps;
}

}  // namespace

bool fuses_calls(const Ports& ports, Model model) {
  for (const CohortId id : ports.cohorts()) {
    for (const Task& task : ports.cohort(id).plan.tasks) {
      const auto* exchange = std::get_if<Exchange>(&task.work);
      if (exchange && exchange->messages.count > 1 && is_fused(ports, id, *exchange, model)) return true;
    }
  }
  return false;
}

Table<CohortId, Steps> steps_of(const Ports& ports, RunRules rules) {
  const bool fuses = fuses_calls(ports, rules.model);
  Table<CohortId, Steps> steps;
  for (const CohortId id : ports.cohorts())
    steps.add(rules.is_of_issue_order ? steps_in_issue_order(ports, id)
                                      : steps_under(ports, id, rules.model, fuses));
  return steps;
}

}  // namespace rehearse::detail::symmetry
