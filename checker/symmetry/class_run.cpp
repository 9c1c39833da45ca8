#include "checker/symmetry/class_run.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/activity.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/time_limit.h"

namespace rehearse::detail::symmetry {
namespace {

template <class Visit>
void for_each_message(const Step& step, const Visit& visit) {
  for (std::uint32_t i = 0; i < step.messages.count; ++i) visit(step.messages.first + i);
}

}  // namespace

ClassRun::ClassRun(const Ports& paired, const Classes& refined, RunRules rules, std::optional<Pace> pace)
    : ports(paired), classes(refined), pace_(std::move(pace)), steps_(symmetry::steps_of(paired, rules)) {
  std::size_t lanes = 0;
  std::size_t fused = 0;
  nodes_.items.reserve(classes.firsts.size());
  for (const Rank rank : classes.firsts) {
    const Seat seat = ports.seat_of(rank);
    woken_.push_back(
        nodes_.add({.seat = seat, .first_lane = lanes, .first_task = tasks_left_, .first_fused = fused}));
    lanes += steps_[seat.cohort].lanes.size();
    tasks_left_ += steps_[seat.cohort].tasks.size();
    fused += steps_[seat.cohort].fused_count;
  }
  lanes_.resize(lanes);
  make_teams();
  tie_batches(fused);
  if (pace_) {
    times_.resize(tasks_left_);
    depths_.resize(tasks_left_);
    meeting_openings_.resize(arrivals_.size());
    tie_openings_.resize(ties_.size());
  }
  run();
}

void ClassRun::make_teams() {
  std::size_t meetings = 0;
  for (const TeamId team : classes.first_teams) {
    const TeamMember first = ports.members_of(team)[0];
    teams_.add({meetings});
    meetings += ports.of(ports.seat_of(first.rank).cohort).ports[first.port].sends.size();
  }
  arrivals_.resize(meetings);
  for (const ClassId id : nodes_.ids()) {
    const Seat seat = nodes_[id].seat;
    for (const Port& port : ports.of(seat.cohort).ports) {
      if (port.is_collective()) teams_[classes.of_teams[port.teams[seat.member]]].members.push_back(id);
    }
  }
}

void ClassRun::tie_batches(std::size_t count) {
  ENSURE(count < unbounded);
  ties_.reserve(count);
  for (std::uint32_t tie = 0; tie < count; ++tie) ties_.push_back({tie, tie});
  const auto root_of = [&](std::size_t tie) {
    while (ties_[tie].parent != tie) tie = ties_[tie].parent = ties_[ties_[tie].parent].parent;
    return static_cast<std::uint32_t>(tie);
  };
  for (const ClassId id : count == 0 ? IdRange<ClassId>{} : nodes_.ids()) {
    for (const Step& step : steps_of(id).tasks) {
      if (step.kind != Step::Kind::fused) continue;
      for_each_message(step, [&](std::uint32_t message) {
        const auto [peer, party] = ports.partner_of(nodes_[id].seat, message);
        const ClassId other = classes.of_ranks[peer];
        const std::uint32_t one = root_of(nodes_[id].first_fused + step.fused);
        const std::uint32_t two =
            root_of(nodes_[other].first_fused + steps_of(other).tasks[party.task].fused);
        if (one == two) return;
        const auto [root, child] = std::minmax(one, two);
        ties_[child].parent = root;
        ties_[root].unstarted += ties_[child].unstarted;
        std::swap(ties_[root].next, ties_[child].next);
      });
    }
  }
  for (std::size_t tie = 0; tie < count; ++tie) ties_[tie].parent = root_of(tie);
}

[[gnu::flatten]] void ClassRun::run() {
  const std::uint64_t tasks = tasks_left_;
  for (std::uint32_t visits = 0; !woken_.empty();) {
    for (const ClassId id : std::exchange(woken_, {})) {
      if (++visits % 4096 == 0) {
        note_activity("following the classes of ranks", tasks - tasks_left_, tasks);
        TimeLimit::require_time_left();
      }
      nodes_[id].is_queued = false;
      const auto lanes = static_cast<std::uint32_t>(steps_of(id).lanes.size());
      // It stops once each lane has been tried since the last that moved.
      for (std::uint32_t lane = 0, idle = 0; idle < lanes; lane = lane + 1 == lanes ? 0 : lane + 1)
        idle = advance(id, lane) ? 1 : idle + 1;
    }
  }
}

// Returns whether it has started anything.
bool ClassRun::advance(ClassId id, std::uint32_t lane) {
  const Steps& steps = steps_of(id);
  const std::vector<TaskId>& order = steps.lanes[lane];
  LaneState& state = lanes_[nodes_[id].first_lane + lane];
  const std::uint32_t before = state.started;
  while (state.started < order.size()) {
    const TaskId task = order[state.started];
    const Stretch needs = steps.tasks[task].needs;
    for (; state.needs_met < needs.count; ++state.needs_met) {
      if (!has_finished(id, steps.needs[needs.first + state.needs_met])) return state.started > before;
    }
    state = {state.started + 1};
    start(id, task);
  }
  return state.started > before;
}

void ClassRun::start(ClassId id, TaskId task) {
  --tasks_left_;
  if (pace_) stamp_start(id, task);
  const Node& node = nodes_[id];
  const Step& step = steps_of(id).tasks[task];
  if (step.kind == Step::Kind::exchange) {
    const Cohort& cohort = ports.cohort(node.seat.cohort);
    for_each_message(step, [&](std::uint32_t message) {
      wake(classes.of_ranks[cohort.peers[cohort.plan.messages[message].peer][node.seat.member]]);
    });
  } else if (step.kind == Step::Kind::collective && step.is_awaited) {
    const auto [team, meeting] = meeting_of(id, task);
    if (pace_) meeting_openings_[meeting] = std::max(meeting_openings_[meeting], start_of(id, task));
    ++arrivals_[meeting];
    if (!is_open(*team, meeting, step)) return;
    for (const ClassId member : team->members) wake(member);
  } else if (step.kind == Step::Kind::fused) {
    const std::uint32_t root = ties_[node.first_fused + step.fused].parent;
    if (pace_) tie_openings_[root] = std::max(tie_openings_[root], start_of(id, task));
    if (--ties_[root].unstarted > 0) return;
    std::uint32_t tie = root;
    do {
      wake(id_at<ClassId>(std::ranges::upper_bound(nodes_, std::size_t{tie}, {}, &Node::first_fused) -
                          nodes_.begin() - 1));
      tie = ties_[tie].next;
    } while (tie != root);
  }
}

void ClassRun::wake(ClassId id) {
  if (!std::exchange(nodes_[id].is_queued, true)) woken_.push_back(id);
}

std::pair<const ClassRun::Team*, std::size_t> ClassRun::meeting_of(ClassId id, TaskId task) const {
  const Seat seat = nodes_[id].seat;
  const Turn turn = ports.of(seat.cohort).of_collectives[task];
  const Team& team = teams_[classes.of_teams[ports.of(seat.cohort).ports[turn.port].teams[seat.member]]];
  return {&team, team.first_meeting + turn.position};
}

bool ClassRun::has_finished(ClassId id, TaskId task) const {
  if (!has_started(id, task)) return false;
  const Steps& steps = steps_of(id);
  const Step& step = steps.tasks[task];
  if (step.kind == Step::Kind::fused)
    return ties_[ties_[nodes_[id].first_fused + step.fused].parent].unstarted == 0;
  if (step.kind == Step::Kind::collective) {
    const auto [team, meeting] = meeting_of(id, task);
    return !step.waits || is_open(*team, meeting, step);
  }
  for (std::uint32_t message = step.messages.first; message < step.messages.first + step.messages.count;
       ++message) {
    if (steps.message_waits[message] == 0) continue;
    const auto [peer, party] = ports.partner_of(nodes_[id].seat, message);
    if (!has_started(classes.of_ranks[peer], party.task)) return false;
  }
  return true;
}

Stamp ClassRun::just_after(Stamp stamp, ClassId id, Event event) const {
  constexpr std::uint32_t widest_gap = 4;
  ENSURE(stamp.depth < unbounded - widest_gap);
  const std::uint64_t moment = std::uint64_t{index(event.task)} * 2 + index(event.phase);
  stamp.depth += 1 + (pace_->seed == 0 ? 0 : mix(mix(pace_->seed, index(id)), moment) % widest_gap);
  return stamp;
}

void ClassRun::stamp_start(ClassId id, TaskId task) {
  const Steps& steps = steps_of(id);
  const Step& step = steps.tasks[task];
  Stamp latest;
  if (step.place > 0) {
    latest = start_of(id, steps.lanes[step.lane][step.place - 1]);
  } else if (const auto own = pace_->handicaps.find(classes.firsts[id]); own != pace_->handicaps.end()) {
    latest.time = own->second.earliest_start;
  }
  for (const TaskId need : std::span(steps.needs).subspan(step.needs.first, step.needs.count))
    latest = std::max(latest, finish_of(id, need));
  const Stamp stamp = just_after(latest, id, {task, Phase::start});
  times_[nodes_[id].first_task + index(task)] = stamp.time;
  depths_[nodes_[id].first_task + index(task)] = stamp.depth;
}

double ClassRun::duration_of(ClassId id, TaskId task) const {
  const Seat seat = nodes_[id].seat;
  const Cohort& cohort = ports.cohort(seat.cohort);
  const auto* compute = std::get_if<Compute>(&cohort.plan.tasks[task].work);
  if (!compute) return 0;
  const CostId column = cohort.cost_of[task];
  const double cost = column == none<CostId> ? ports.folded.job.plan.kernels[compute->kernel].cost
                                             : cohort.costs[column][seat.member];
  const auto own = pace_->handicaps.find(classes.firsts[id]);
  return cost * pace_->time_unit * (own == pace_->handicaps.end() ? 1 : own->second.slowdown);
}

Stamp ClassRun::finish_of(ClassId id, TaskId task) const {
  const Steps& steps = steps_of(id);
  const Step& step = steps.tasks[task];
  Stamp latest = start_of(id, task);
  if (step.kind == Step::Kind::local) {
    latest = std::max(latest, Stamp{latest.time + duration_of(id, task)});
  } else if (step.kind == Step::Kind::fused) {
    latest = tie_openings_[ties_[nodes_[id].first_fused + step.fused].parent];
  } else if (step.kind == Step::Kind::collective) {
    if (step.waits) latest = std::max(latest, meeting_openings_[meeting_of(id, task).second]);
  } else {
    for_each_message(step, [&](std::uint32_t message) {
      if (steps.message_waits[message] == 0) return;
      const auto [peer, party] = ports.partner_of(nodes_[id].seat, message);
      latest = std::max(latest, start_of(classes.of_ranks[peer], party.task));
    });
  }
  return just_after(latest, id, {task, Phase::finish});
}

std::vector<Spot> ClassRun::path_to_awaited(Rank rank, TaskId call,
                                            const std::function<bool(ClassId, TaskId)>& is_wanted) const {
  const Seat seat = ports.seat_of(rank);
  const Step& step = steps_[seat.cohort].tasks[call];
  if (step.kind == Step::Kind::collective) {
    const Turn turn = ports.of(seat.cohort).of_collectives[call];
    for (const auto [member, port] :
         ports.members_of(ports.of(seat.cohort).ports[turn.port].teams[seat.member])) {
      const CohortId cohort = ports.seat_of(member).cohort;
      const Party party = ports.of(cohort).ports[port].sends[turn.position];
      if (steps_[cohort].tasks[party.task].is_awaited && is_wanted(classes.of_ranks[member], party.task))
        return {{member, party}};
    }
    return {};
  }
  // Each with the position of the one from which it was reached.
  std::vector<std::pair<Spot, std::size_t>> reached{{{rank, {call}}, 0}};
  std::unordered_set<std::uint64_t> seen;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Spot from = reached[next].first;
    const Steps& steps = steps_[ports.seat_of(from.rank).cohort];
    const Stretch messages = steps.tasks[from.party.task].messages;
    for (std::uint32_t message = messages.first; message < messages.first + messages.count; ++message) {
      if (steps.message_waits[message] == 0) continue;
      const auto [peer, party] = ports.partner_of(ports.seat_of(from.rank), message);
      if (is_wanted(classes.of_ranks[peer], party.task)) {
        std::vector<Spot> path{{peer, party}};
        for (std::size_t at = next; at > 0; at = reached[at].second) path.push_back(reached[at].first);
        std::ranges::reverse(path);
        return path;
      }
      if (step.kind == Step::Kind::fused &&
          seen.insert(std::uint64_t{index(peer)} << 32U | index(party.task)).second)
        reached.push_back({{peer, party}, next});
    }
  }
  return {};
}

std::uint64_t tasks_to_follow(const Ports& ports, const Classes& classes) {
  std::uint64_t tasks = 0;
  for (const Rank rank : classes.firsts) tasks += ports.cohort(ports.seat_of(rank).cohort).plan.tasks.size();
  return tasks;
}

}  // namespace rehearse::detail::symmetry
