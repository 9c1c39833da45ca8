#include "checker/symmetry/real_cycles.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "plan/causes/cause.h"

namespace rehearse::detail::symmetry {
namespace {

using causes::Why;

// None if the class has ended.
TaskId first_unfinished(const ClassRun& run, ClassId id) {
  for (const TaskId task : run.steps_of(id).tasks.ids()) {
    if (!run.has_finished(id, task)) return task;
  }
  return none<TaskId>;
}

// Says why the last of the walk waits, and appends what it waits for.
void extend(const ClassRun& run, Cycle& walk) {
  const Rank rank = walk.back().spot.rank;
  const TaskId task = walk.back().spot.party.task;
  const ClassId id = run.classes.of_ranks[rank];
  if (run.has_started(id, task)) {
    const std::vector<Spot> path = run.path_to_awaited(
        rank, task, [&](ClassId other, TaskId call) { return !run.has_started(other, call); });
    ENSURE(!path.empty());
    walk.back().why = Why::partner;
    for (const Spot& spot : path) walk.push_back({spot, Why::linked_call});
    return;
  }
  const Steps& steps = run.steps_of(id);
  const std::vector<TaskId>& lane = steps.lanes[steps.tasks[task].lane];
  const TaskId head =
      *std::ranges::partition_point(lane, [&](TaskId own) { return run.has_started(id, own); });
  const auto needs =
      std::span(steps.needs).subspan(steps.tasks[head].needs.first, steps.tasks[head].needs.count);
  const auto unmet = std::ranges::find_if(needs, [&](TaskId need) { return !run.has_finished(id, need); });
  ENSURE(unmet != needs.end());
  const bool is_on_the_lane = steps.tasks[*unmet].lane == steps.tasks[head].lane &&
                              !run.ports.cohort(run.ports.seat_of(rank).cohort).plan.tasks[*unmet].detached;
  walk.back().why = is_on_the_lane || head != task ? Why::lane_order : Why::token;
  walk.push_back({{rank, {is_on_the_lane || head == task ? *unmet : head}}, Why::nothing});
}

const Task& task_at(const Ports& ports, Spot spot) {
  return ports.cohort(ports.seat_of(spot.rank).cohort).plan.tasks[spot.party.task];
}

}  // namespace

std::vector<Cycle> cycles_in(const ClassRun& run) {
  constexpr std::size_t most_walks = 16;
  std::vector<Cycle> cycles;
  // For each task that a walk has come to: which walk, and where in it.
  std::unordered_map<std::uint64_t, std::pair<std::size_t, std::size_t>> seen;
  Table<CohortId, bool> is_done(run.ports.cohorts().size());
  std::size_t walks = 0;
  for (const ClassId id : run.classes.firsts.ids()) {
    const Rank rank = run.classes.firsts[id];
    const CohortId cohort = run.ports.seat_of(rank).cohort;
    const TaskId stuck = is_done[cohort] ? none<TaskId> : first_unfinished(run, id);
    if (stuck == none<TaskId>) continue;
    is_done[cohort] = true;
    for (Cycle walk{{{rank, {stuck}}, Why::nothing}};; extend(run, walk)) {
      const Spot last = walk.back().spot;
      const auto [entry, is_new] = seen.try_emplace(
          std::uint64_t{index(last.rank)} << 32U | index(last.party.task), walks, walk.size() - 1);
      if (is_new) continue;
      if (entry->second.first != walks) break;
      // The first needs to know by which of its messages the last awaits it.
      walk[entry->second.second].spot = last;
      cycles.emplace_back(walk.begin() + static_cast<std::ptrdiff_t>(entry->second.second), walk.end() - 1);
      break;
    }
    if (++walks == most_walks) break;
  }
  return cycles;
}

std::uint32_t stuck_ranks_in(const ClassRun& run) {
  Table<ClassId, bool> is_stuck;
  for (const ClassId id : run.classes.firsts.ids()) is_stuck.add(first_unfinished(run, id) != none<TaskId>);
  return static_cast<std::uint32_t>(
      std::ranges::count_if(run.classes.of_ranks, [&](ClassId id) { return bool{is_stuck[id]}; }));
}

Finding long_cycle_finding(const Ports& ports, LoneRank& lone, const Cycle& cycle) {
  constexpr std::size_t at_the_start = 10;
  constexpr std::size_t at_the_end = 3;
  ENSURE(cycle.size() > at_the_start + at_the_end);
  const auto is_running = [](const Hop& hop) {
    return hop.why == Why::partner || hop.why == Why::linked_call;
  };
  // It reads best from the lowest rank's running call.
  const auto first = static_cast<std::size_t>(
      std::ranges::min_element(cycle, {},
                               [&](const Hop& hop) { return std::pair(!is_running(hop), hop.spot.rank); }) -
      cycle.begin());
  causes::WaitCycle cause{.omission = {{at_the_start, cycle.size() - at_the_start - at_the_end, {}}}};
  std::map<SiteId, std::size_t> stops;
  std::vector<Rank>& ranks = cause.omission->ranks;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const Hop& hop = cycle[(first + i) % cycle.size()];
    const SiteId site = task_at(ports, hop.spot).site;
    const auto [stop, is_new] = stops.try_emplace(site, cause.stops.size());
    if (is_new) cause.stops.push_back({ports.folded.job.plan.place_of(site)});
    if (is_running(hop)) cause.stops[stop->second].ranks.push_back(hop.spot.rank);
    ranks.push_back(hop.spot.rank);
    if (i >= at_the_start && i + at_the_end < cycle.size()) continue;
    const Spot next = cycle[(first + i + 1) % cycle.size()].spot;
    cause.links.push_back({.waiter = lone.mention(hop.spot.rank, hop.spot.party.task),
                           .why = hop.why,
                           .awaited = is_running(hop) ? lone.mention(next.rank, next.party)
                                                      : lone.mention(next.rank, next.party.task),
                           .lane = lone.lane_of(hop.spot.rank, hop.spot.party.task)});
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  Finding finding{.kind = Kind::hang, .ranks = ranks, .culprits = ranks};
  finding.cause = because(std::move(cause));
  return finding;
}

}  // namespace rehearse::detail::symmetry
