#include "checker/critical_path.h"

#include <array>

#include "base/error.h"
#include "checker/describer.h"
#include "runtime/call_turn.h"
#include "sim/predecessors.h"

namespace rehearse::detail {
namespace {

// Finds, for a moment, the last of the earlier ones that it had to wait for.
class Causes {
 public:
  Causes(const PreparedPlan& prepared, const Joins& joins, const Table<Moment, double>& times)
      : prepared_(prepared),
        acts_(prepared.acts),
        joins_(joins),
        times_(times),
        ranks_(prepared.plan.ranks.size()) {}

  // None for a start that waited for nothing.
  Moment of(Moment moment) {
    return phase_of(moment) == Phase::start ? of_start(act_of(moment)) : of_finish(act_of(moment));
  }

 private:
  // Made when the path first needs it.
  struct Turns {
    std::vector<Moment> lane_releases;  // For each of the rank's acts, what let it have its ordered lane.
    std::vector<Moment> rivals;         // The finishes of the acts that others may have waited for, by time.
  };

  void keep_later(Moment& latest, Moment moment) const {
    if (moment != none<Moment> && (latest == none<Moment> || times_[moment] > times_[latest]))
      latest = moment;
  }

  Moment of_finish(ActId act) const {
    if (times_[start_of(act)] == times_[finish_of(act)]) return start_of(act);
    Moment latest = none<Moment>;
    for (const PartyId party : prepared_.pairing.parties_of(act)) {
      if (!joins_.waits(party)) continue;
      for (const PartyId member : joins_.members_of(joins_.join_of(party))) {
        if (joins_.is_awaited(member)) keep_later(latest, start_of(prepared_.pairing.act_of(member)));
      }
    }
    return latest == none<Moment> ? start_of(act) : latest;
  }

  Moment of_start(ActId id) {
    const auto [rank, task, number] = acts_[id];
    Moment latest = number > 0 ? finish_of(acts_.id(rank, task, number - 1)) : none<Moment>;
    for_each_token(prepared_, acts_[id], [&](Moment cause, const Dependency&) { keep_later(latest, cause); });
    const double time = times_[start_of(id)];
    const auto is_explained = [&] { return latest != none<Moment> && times_[latest] == time; };
    if (is_explained()) return latest;
    const Turns& turns = turns_of(rank);
    keep_later(latest, turns.lane_releases[index(id) - acts_.of(rank).first]);
    if (is_explained()) return latest;
    for (const Moment finish : std::ranges::equal_range(turns.rivals, time, {}, TimeOf{times_})) {
      const ActId rival = act_of(finish);
      const bool shares_lane = has_free_lane(id) && acts_.task(rival).lane == acts_.task(id).lane;
      if (shares_lane || (takes_call_turn(id) && takes_call_turn(rival))) return finish;
    }
    return latest;
  }

  const Turns& turns_of(Rank rank) {
    Turns& turns = ranks_[rank];
    if (!turns.lane_releases.empty()) return turns;
    turns.lane_releases.resize(acts_.of(rank).size(), none<Moment>);
    const IdRange<ActId> acts = acts_.of(rank);
    for_each_lane_release(prepared_, rank, [&](ActId act, Moment release) {
      turns.lane_releases[index(act) - acts.first] = release;
    });
    if (joins_.model() != Model::one_call_at_a_time && lanes_list_all_acts(prepared_, rank)) return turns;
    acts_.in_lane_order(rank, [&](ActId act) {
      const bool holds_a_turn = (has_free_lane(act) && !acts_.task(act).detached) || takes_call_turn(act);
      if (holds_a_turn && times_[start_of(act)] < times_[finish_of(act)])
        turns.rivals.push_back(finish_of(act));
    });
    std::ranges::stable_sort(turns.rivals, {}, TimeOf{times_});
    return turns;
  }

  // One that runs whichever task is ready.
  bool has_free_lane(ActId act) const {
    const LaneId lane = acts_.task(act).lane;
    return lane != none<LaneId> && !prepared_.plan.ranks[acts_[act].rank].lanes[lane].is_ordered();
  }
  bool takes_call_turn(ActId act) const {
    return detail::takes_call_turn(prepared_.plan, joins_.model(), acts_[act].rank, acts_.task(act));
  }

  struct TimeOf {
    const Table<Moment, double>& times;
    double operator()(Moment moment) const { return times[moment]; }
  };

  const PreparedPlan& prepared_;
  const Acts& acts_;
  const Joins& joins_;
  const Table<Moment, double>& times_;
  Table<Rank, Turns> ranks_;
};

// Most legs of a long path are dropped, so they get their names last.
struct NamelessLeg {
  CriticalPath::Kind kind;
  double start;
  double end;
  std::uint64_t tasks;
  ActId first;
  ActId last;
};

// From the last to the first.
std::vector<NamelessLeg> legs_back(const PreparedPlan& prepared, const Joins& joins,
                                   const Table<Moment, double>& times) {
  using enum CriticalPath::Kind;
  std::vector<NamelessLeg> legs;
  if (times.empty()) return legs;
  Causes causes(prepared, joins, times);
  auto moment = id_at<Moment>(std::ranges::max_element(times) - times.begin());
  while (moment != none<Moment> && times[moment] > 0) {
    const Moment cause = causes.of(moment);
    const double start = cause == none<Moment> ? 0 : times[cause];
    ENSURE(start <= times[moment]);
    if (start < times[moment]) {
      const bool is_late = phase_of(moment) == Phase::start;
      const ActId act = act_of(is_late ? moment : cause);
      const CriticalPath::Kind kind = is_late                             ? delay
                                      : prepared.acts.task(act).is_call() ? transfer
                                                                          : compute;
      if (legs.empty() || legs.back().kind != kind ||
          prepared.acts[legs.back().last].rank != prepared.acts[act].rank)
        legs.push_back({.kind = kind, .end = times[moment], .last = act});
      legs.back().start = start;
      legs.back().first = act;
      ++legs.back().tasks;
    }
    moment = cause;
  }
  return legs;
}

}  // namespace

std::string_view name_of(CriticalPath::Kind kind) {
  constexpr std::array<std::string_view, 3> names{"compute", "transfer", "delay"};
  return names[index(kind)];
}

CriticalPath critical_path_of(const PreparedPlan& prepared, const Joins& joins,
                              const Table<Moment, double>& times) {
  std::vector<NamelessLeg> legs = legs_back(prepared, joins, times);
  std::ranges::reverse(legs);
  CriticalPath path{.leg_count = legs.size()};
  const std::array totals{&path.compute, &path.transfer, &path.delay};
  for (const NamelessLeg& leg : legs) *totals[index(leg.kind)] += leg.end - leg.start;
  keep_longest(legs, CriticalPath::most_legs);
  const Describer describe(prepared);
  for (const auto& [kind, start, end, tasks, first, last] : legs)
    path.legs.push_back(
        {kind, prepared.acts[first].rank, start, end, tasks, describe.name(first), describe.name(last)});
  return path;
}

}  // namespace rehearse::detail
