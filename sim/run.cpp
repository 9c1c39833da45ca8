#include "sim/run.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "sim/schedulers/replay.h"
#include "sim/world.h"

namespace rehearse::detail {
namespace {

// Applies the scheduler's answers until it has none. `woken` is what it has not been offered yet.
void follow(Scheduler& scheduler, World& world, std::vector<Moment>& woken, const Holds& holds, Run& run) {
  std::vector<Moment> held;
  const auto is_held = [&](Moment moment) {
    return phase_of(moment) == Phase::finish && world.may_hold(act_of(moment)) && holds(act_of(moment));
  };
  while (!woken.empty()) {
    scheduler.offer(woken);
    while (const std::optional<Moment> moment = scheduler.next()) {
      if (!world.is_possible(*moment)) continue;
      if (holds && is_held(*moment)) {
        held.push_back(*moment);
        continue;
      }
      woken.clear();
      world.apply(*moment, woken);
      run.order.push_back(*moment);
      scheduler.offer(woken);
    }
    const auto released = std::ranges::stable_partition(held, is_held);
    woken.assign(released.begin(), released.end());
    held.erase(released.begin(), released.end());
  }
}

bool must_move(const PreparedPlan& prepared, const World& world) {
  for (const ActId act : prepared.acts.ids()) {
    if (world.is_possible(start_of(act)) || (world.is_possible(finish_of(act)) && !world.may_hold(act)))
      return true;
  }
  return false;
}

// A rank that stops at the finish of a running call may only be waiting for the one that is wrong.
void require_followed(const PreparedPlan& prepared, const World& world, const Journals& journals,
                      const Run& run) {
  const Journals followed = journals_of(prepared, run);
  for (const bool blames_waiters : {false, true}) {
    for (const Rank rank : journals.ids()) {
      if (followed[rank].size() == journals[rank].size()) continue;
      const Event event = journals[rank][followed[rank].size()];
      const auto& tasks = prepared.plan.ranks[rank].tasks;
      const bool waits = tasks.has(event.task) && event.phase == Phase::finish &&
                         world.state_of(rank).is_running(event.task);
      if (waits && !blames_waiters) continue;
      throw InputError(tasks.has(event.task) ? prepared.plan.place_of(tasks[event.task].site) : Place{},
                       fmt::format("the replay diverges at event {} of rank {}: its task {} cannot {} there",
                                   followed[rank].size(), index(rank), index(event.task),
                                   event.phase == Phase::start ? "start" : "finish"));
    }
  }
}

}  // namespace

Run simulate(const PreparedPlan& prepared, const Joins& joins, Scheduler& scheduler, const Holds& holds) {
  Run run;
  run.order.reserve(2 * prepared.acts.size());
  std::vector<Moment> woken;
  World world(prepared, joins, woken);
  follow(scheduler, world, woken, holds, run);
  run.ending = world.has_ended() ? Ending::finished : Ending::stuck;
  return run;
}

Run replay(const PreparedPlan& prepared, const Joins& joins, const Journals& journals) {
  ENSURE(journals.size() == prepared.plan.ranks.size());
  Run run;
  std::vector<Moment> woken;
  World world(prepared, joins, woken);
  ReplayScheduler scheduler(prepared, journals);
  follow(scheduler, world, woken, {}, run);
  require_followed(prepared, world, journals, run);
  run.ending = world.has_ended()            ? Ending::finished
               : must_move(prepared, world) ? Ending::cut_short
                                            : Ending::stuck;
  return run;
}

Journals journals_of(const PreparedPlan& prepared, const Run& run) {
  Journals journals(prepared.plan.ranks.size());
  for (const Rank rank : journals.ids()) journals[rank].reserve(2 * prepared.acts.of(rank).size());
  for (const Moment moment : run.order) {
    const Act& act = prepared.acts[act_of(moment)];
    journals[act.rank].push_back({act.task, phase_of(moment)});
  }
  return journals;
}

}  // namespace rehearse::detail
