#include "checker/symmetry/class_times.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/activity.h"
#include "base/hash.h"
#include "checker/critical_path.h"
#include "checker/properties/memory.h"
#include "plan/causes/cause.h"
#include "plan/hardware.h"
#include "runtime/digest.h"
#include "sim/timing/periods.h"

namespace rehearse::detail::symmetry {
namespace {

// An event of a real rank.
struct Happening {
  Rank rank = none<Rank>;
  Event event = {};
  double time = 0;
};

// One class's events in the order of their stamps, and what follows from their times.
class ClassJournal {
 public:
  void make(const ClassRun& run, ClassId id) {
    const RankPlan& plan = run.ports.cohort(run.ports.seat_of(run.classes.firsts[id]).cohort).plan;
    stamped_.clear();
    kernels_.clear();
    for (const TaskId task : plan.tasks.ids()) {
      if (!run.has_ended() && !run.has_started(id, task)) continue;
      const Stamp start = run.start_of(id, task);
      stamped_.push_back({start.time, std::uint64_t{start.depth} << 32U | 2 * index(task)});
      if (!run.has_ended() && !run.has_finished(id, task)) continue;
      const Stamp finish = run.finish_of(id, task);
      stamped_.push_back({finish.time, std::uint64_t{finish.depth} << 32U | (2 * index(task) + 1)});
      if (finish.time > start.time && !plan.tasks[task].is_call())
        kernels_.emplace_back(start.time, finish.time);
    }
    if (!std::ranges::is_sorted(stamped_)) std::ranges::sort(stamped_);
    events.clear();
    hash = 0;
    for (const auto& [time, order] : stamped_) {
      const auto moment = static_cast<std::uint32_t>(order);
      events.push_back({TaskId{moment / 2}, id_at<Phase>(moment % 2)});
      hash = mix(hash, moment);
    }
  }

  double end() const { return stamped_.empty() ? 0 : stamped_.back().first; }

  double time_in_kernels() { return time_covered(kernels_); }

  std::vector<Event> events;
  std::uint64_t hash = 0;

 private:
  std::vector<std::pair<double, std::uint64_t>> stamped_;
  std::vector<std::pair<double, double>> kernels_;
};

// The last of the moments that it had to wait for. It has no rank if there is none.
Happening cause_of(const ClassRun& run, Happening now) {
  const ClassId id = run.classes.of_ranks[now.rank];
  const TaskId task = now.event.task;
  const Steps& steps = run.steps_of(id);
  const Step& step = steps.tasks[task];
  if (now.event.phase == Phase::finish) {
    const double start = run.start_of(id, task).time;
    if (start == now.time || step.kind == Step::Kind::local) return {now.rank, {task, Phase::start}, start};
    const std::vector<Spot> path = run.path_to_awaited(now.rank, task, [&](ClassId other, TaskId call) {
      return run.start_of(other, call).time == now.time;
    });
    ENSURE(!path.empty());
    return {path.back().rank, {path.back().party.task, Phase::start}, now.time};
  }
  Happening latest;
  const auto keep_later = [&](Event event, Stamp stamp) {
    if (latest.rank == none<Rank> || stamp.time > latest.time) latest = {now.rank, event, stamp.time};
  };
  for (const TaskId need : std::span(steps.needs).subspan(step.needs.first, step.needs.count))
    keep_later({need, Phase::finish}, run.finish_of(id, need));
  if (step.place > 0) {
    const TaskId before = steps.lanes[step.lane][step.place - 1];
    keep_later({before, Phase::start}, run.start_of(id, before));
  }
  return latest;
}

// Transfers take no time here, so it has only kernels and delays.
CriticalPath critical_path_to(const ClassRun& run, LoneRank& lone, Happening now) {
  struct Leg {
    CriticalPath::Kind kind;
    Rank rank;
    double start;
    double end;
    std::uint64_t tasks;
    TaskId first;
    TaskId last;
  };
  std::vector<Leg> legs;
  while (now.time > 0) {
    const Happening cause = cause_of(run, now);
    if (cause.time < now.time) {
      const auto kind =
          now.event.phase == Phase::start ? CriticalPath::Kind::delay : CriticalPath::Kind::compute;
      if (legs.empty() || legs.back().kind != kind || legs.back().rank != now.rank)
        legs.push_back({.kind = kind, .rank = now.rank, .end = now.time, .last = now.event.task});
      legs.back().start = cause.time;
      legs.back().first = now.event.task;
      ++legs.back().tasks;
    }
    now = cause;
  }
  std::ranges::reverse(legs);
  CriticalPath path{.leg_count = legs.size()};
  for (const Leg& leg : legs)
    (leg.kind == CriticalPath::Kind::delay ? path.delay : path.compute) += leg.end - leg.start;
  keep_longest(legs, CriticalPath::most_legs);
  std::ranges::stable_sort(legs, {}, [&](const Leg& leg) { return run.ports.seat_of(leg.rank).cohort; });
  for (const auto& [kind, rank, start, end, tasks, first, last] : legs)
    path.legs.push_back(
        {kind, rank, start, end, tasks, lone.mention(rank, first).name, lone.mention(rank, last).name});
  std::ranges::sort(path.legs, {}, &CriticalPath::Leg::start);
  return path;
}

Finding excess_in(LoneRank& lone, const History& own, Rank rank, std::span<const Event> journal,
                  std::uint64_t limit) {
  Run run{.ending = Ending::cut_short};
  for (const Event event : journal) run.order.push_back(moment_of(ActId{index(event.task)}, event.phase));
  Finding finding = find_memory_excess(History(own.prepared, own.joins, run), limit).at(0);
  causes::MemoryExcess cause = *cause_if<causes::MemoryExcess>(finding);
  lone.make_real(cause.peak, rank);
  return {.kind = Kind::memory, .cause = because(std::move(cause)), .ranks = {rank}, .culprits = {rank}};
}

}  // namespace

std::optional<Pace> pace_of(const Job& job, std::span<const Fault> faults, std::uint64_t seed) {
  constexpr double slowest = 1e18;
  const Hardware hardware = job.hardware ? *job.hardware : Hardware{};
  const auto is_free = [](Hardware::Link link) {
    return link.latency == 0 && link.bandwidth == Hardware::limitless;
  };
  if (!is_free(hardware.inside_node) || !is_free(hardware.between_nodes) || hardware.transfer_cost > 0 ||
      hardware.compute_rate)
    return std::nullopt;
  Pace pace{hardware.time_of(1), seed};
  for (const Fault& fault : faults) {
    if (fault.type != Fault::Type::slow_rank && fault.type != Fault::Type::late_host) return std::nullopt;
    Pace::Handicap& own = pace.handicaps[fault.rank];
    if (fault.type == Fault::Type::slow_rank) {
      own.slowdown = std::min(own.slowdown * fault.amount, slowest);
    } else {
      own.earliest_start += hardware.time_of(fault.amount);
    }
  }
  return pace;
}

double makespan_of(const ClassRun& run) {
  double makespan = 0;
  for (const ClassId id : run.classes.firsts.ids()) {
    for (const TaskId task : run.steps_of(id).tasks.ids())
      makespan = std::max(makespan, run.finish_of(id, task).time);
  }
  return makespan;
}

ClassTimes times_of(const ClassRun& run, LoneRank& lone, bool keeps_journals) {
  const Classes& classes = run.classes;
  const Job& job = run.ports.folded.job;
  const std::size_t ranks = run.ports.rank_count();
  ClassTimes made{.journals = Journals(keeps_journals ? ranks : 0)};
  Timing& timing = made.timing;
  timing.ranks.resize(ranks);
  timing.is_in_seconds = job.hardware && job.hardware->time_unit;
  Digest digest(ranks);
  Table<ClassId, double> busy(classes.firsts.size());
  Happening last;
  ClassJournal journal;
  std::size_t done = 0;
  for (const CohortId cohort : run.ports.cohorts()) {
    const History& own = lone.history_of(cohort);
    // Many classes differ in their times, but not in their order.
    std::unordered_map<std::uint64_t, Rank> by_hash;
    const std::size_t excesses_before = made.excesses.size();
    for (const Rank rank : run.ports.cohort(cohort).ranks) {
      if (++done % 4096 == 0) note_activity("working out the figures", done, ranks);
      const ClassId id = classes.of_ranks[rank];
      Rank like = classes.firsts[id];
      if (like == rank) {
        journal.make(run, id);
        busy[id] = journal.time_in_kernels();
        if (journal.end() > last.time) last = {rank, journal.events.back(), journal.end()};
        like = by_hash.try_emplace(journal.hash, rank).first->second;
      }
      Peaks& peaks = timing.ranks[index(rank)];
      peaks = like == rank ? peaks_of(own.plan, Rank{0}, journal.events) : timing.ranks[index(like)];
      like == rank ? digest.add(rank, journal.events) : digest.copy(like, rank);
      if (keeps_journals) made.journals[rank] = like == rank ? journal.events : made.journals[like];
      if (!job.memory_limit || peaks.bytes <= *job.memory_limit) continue;
      if (made.excesses.size() == excesses_before) {
        made.excesses.push_back(excess_in(lone, own, rank, journal.events, *job.memory_limit));
      } else {
        made.excesses.back().ranks.push_back(rank);
      }
    }
  }
  timing.makespan = timing.makespan_without_faults = last.time;
  double all_busy = 0;
  for (const ClassId id : classes.of_ranks) all_busy += busy[id];
  if (last.time > 0) timing.bubble = std::max(0.0, 1 - all_busy / (last.time * static_cast<double>(ranks)));
  if (run.has_ended())
    timing.critical_path = std::make_shared<const CriticalPath>(critical_path_to(run, lone, last));
  made.digest = digest.text();
  return made;
}

}  // namespace rehearse::detail::symmetry
