#include "checker/order/waits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "checker/describer.h"
#include "checker/order/wait_graph.h"
#include "sim/turns.h"

namespace rehearse::detail {
namespace {

using Why = Blocked::Why;

class Waits {
 public:
  explicit Waits(const History& history)
      : history_(history), acts_(history.acts), pairing_(history.pairing), joins_(history.joins) {
    for (const Rank rank : history.plan.ranks.ids()) acts_.in_lane_order(rank, [&](ActId act) { note(act); });
    for (const Fault& fault : history.plan.faults) {
      if (fault.type == Fault::Type::crash) note_death(fault);
    }
  }

  // The first unfinished act of each task.
  const std::vector<ActId>& stuck_acts() const { return stuck_; }

  Blocked reason_for(ActId act) {
    if (const auto death = deaths_.find(acts_[act].rank); death != deaths_.end())
      return death->second == act ? Blocked{act, Why::halted} : Blocked{act, Why::dead_rank, death->second};
    return history_.happened(start_of(act)) ? why_unfinished(act) : why_unstarted(act);
  }

 private:
  using RankLane = std::pair<Rank, LaneId>;

  void note(ActId act) {
    const Act& identity = acts_[act];
    const bool is_first = identity.number == 0 || history_.happened(finish_of(ActId{index(act) - 1}));
    if (history_.happened(finish_of(act)) || !is_first) return;
    stuck_.push_back(act);
    const Task& task = acts_.task(act);
    const bool started = history_.happened(start_of(act));
    if (task.acts * history_.plan.steps > 1) current_[{identity.rank, identity.task}] = act;
    if (started && takes_call_turn(history_.plan, joins_.model(), identity.rank, task))
      running_calls_.try_emplace(identity.rank, act);
    if (history_.ordered_lane_of(act) ? !(started && task.detached) : started) {
      lane_heads_.try_emplace({identity.rank, task.lane}, act);
    }
  }

  // A rank crashes once its act needs no more than a turn. One that was killed is best described by an act
  // that was running, or else by one that was ready.
  void note_death(const Fault& crash) {
    const auto rank_of = [&](ActId act) { return acts_[act].rank; };
    const auto own = std::ranges::equal_range(stuck_, crash.rank, {}, rank_of);
    if (crash.task != none<TaskId>) {
      for (const ActId act : own) {
        if (acts_[act].task != crash.task || acts_[act].number != crash.act) continue;
        const Why why = why_unstarted(act).why;
        if (why == Why::halted || why == Why::lane_taken) deaths_.try_emplace(crash.rank, act);
      }
    } else if (!own.empty()) {
      killed_.insert(crash.rank);
      deaths_.try_emplace(
          crash.rank, *std::ranges::min_element(own, {}, [&](ActId act) {
            return history_.happened(start_of(act)) ? 0 : why_unstarted(act).on == none<ActId> ? 1 : 2;
          }));
    }
  }

  ActId current_act_of(ActId act) const {
    const auto current = current_.find({acts_[act].rank, acts_[act].task});
    return current == current_.end() ? act : current->second;
  }

  Blocked why_unstarted(ActId act) const {
    const auto head = lane_heads_.find({acts_[act].rank, acts_.task(act).lane});
    const Moment release = history_.lane_release_before(act);
    if (release != none<Moment> && !history_.happened(release)) return {act, Why::lane_order, head->second};
    std::optional<Blocked> unmet;
    for_each_token(history_.prepared, history_.acts[act], [&](Moment cause, const Dependency& dependency) {
      if (cause == none<Moment>) unmet = {.act = act, .why = Why::full_queue, .edge = dependency.edge};
      if (unmet || history_.happened(cause)) return;
      unmet = {.act = act,
               .why = dependency.is_back_pressure ? Why::full_edge : Why::token,
               .on = current_act_of(act_of(cause)),
               .edge = dependency.edge};
    });
    if (unmet) return *unmet;
    const bool lane_is_taken =
        acts_.task(act).lane != none<LaneId> && head != lane_heads_.end() && head->second != act;
    if (lane_is_taken) return {act, Why::lane_taken, head->second};
    const Act& identity = acts_[act];
    if (history_.prepared.wirings[identity.rank].halts_at(identity.task, identity.number))
      return {act, Why::halted};
    const auto call = running_calls_.find(identity.rank);
    const bool takes_turns = takes_call_turn(history_.plan, joins_.model(), identity.rank, acts_.task(act));
    if (takes_turns && call != running_calls_.end()) return {act, Why::lane_taken, call->second};
    return {act, Why::nothing};
  }

  // A call's own partners come first, so that the explanation is the same under every model that allows it.
  // The end of a log comes last, so that it hides no cycle.
  Blocked why_unfinished(ActId act) {
    PartyId unlogged = none<PartyId>;
    for (const PartyId party : pairing_.parties_of(act)) {
      if (!joins_.waits(party)) continue;
      const MeetingId meeting = pairing_.meeting_of(party);
      const auto [entry, is_new] = meeting_obstacles_.try_emplace(meeting);
      if (is_new) entry->second = obstacle_among(pairing_.members_of(meeting));
      if (entry->second != none<PartyId>) return blocked_by(entry->second, party, Why::partner);
      if (absence_from(meeting) == Absence::unlogged) unlogged = party;
    }
    if (joins_.has_fused_joins() && acts_.task(act).is_call()) {
      const PartyId party = *pairing_.parties_of(act).begin();
      const auto [entry, is_new] = join_obstacles_.try_emplace(joins_.join_of(party));
      if (is_new) entry->second = obstacle_among(joins_.members_of(entry->first));
      if (entry->second != none<PartyId>) return blocked_by(entry->second, party, Why::linked_call);
    }
    if (unlogged != none<PartyId>) return {.act = act, .why = Why::unlogged, .party = unlogged};
    return why_not_delivered(act);
  }

  enum class Absence : std::uint8_t { nobody, unlogged, for_good };

  Absence absence_from(MeetingId meeting) {
    if (pairing_.is_complete(meeting)) return Absence::nobody;
    const auto [entry, is_new] = absences_.try_emplace(meeting, Absence::nobody);
    if (is_new && joins_.lacks_a_party(meeting))
      entry->second = lacks_a_party_for_good(meeting) ? Absence::for_good : Absence::unlogged;
    return entry->second;
  }

  // Buffered, the members of a broadcast or a scatter need nobody but its root.
  bool lacks_a_party_for_good(MeetingId meeting) const {
    const PartyId first = pairing_.members_of(meeting)[0];
    const Collective* collective = pairing_.collective_of(first);
    if (collective && flows_from_root(collective->pattern) && !joins_.is_awaited(first))
      return history_.plan.ranks[collective->root].extent != Extent::cut_off;
    return !surely_absent_from(history_, meeting).empty();
  }

  // The model lets this act finish, but a real transfer needs both of its ends alive.
  Blocked why_not_delivered(ActId act) const {
    if (killed_.empty()) return {act, Why::nothing};
    for (const PartyId party : pairing_.parties_of(act)) {
      for (const PartyId member : pairing_.members_of(pairing_.meeting_of(party))) {
        const Rank rank = pairing_.rank_of(member);
        if (joins_.waits(party) && killed_.contains(rank))
          return {act, Why::dead_peer, deaths_.at(rank), party, member};
      }
    }
    return {act, Why::nothing};
  }

  // A started party that lacks a partner for good, else an awaited one that has not started, else none. Of
  // those that have not started, a dead one comes first.
  PartyId obstacle_among(std::span<const PartyId> members) {
    const auto found = std::ranges::find_if(members, [&](PartyId member) {
      return history_.started(member) && joins_.waits(member) &&
             absence_from(pairing_.meeting_of(member)) == Absence::for_good;
    });
    if (found != members.end()) return *found;
    PartyId late = none<PartyId>;
    for (const PartyId member : members) {
      if (!joins_.is_awaited(member) || history_.started(member)) continue;
      if (deaths_.contains(pairing_.rank_of(member))) return member;
      late = std::min(late, member);
    }
    return late;
  }

  Blocked blocked_by(PartyId obstacle, PartyId party, Why why) const {
    const ActId act = pairing_.act_of(party);
    if (obstacle == party) return {.act = act, .why = Why::no_partner, .party = party};
    return {act, why, current_act_of(pairing_.act_of(obstacle)), party, obstacle};
  }

  const History& history_;
  const Acts& acts_;
  const Pairing& pairing_;
  const Joins& joins_;
  std::vector<ActId> stuck_;
  std::map<std::pair<Rank, TaskId>, ActId> current_;  // For the tasks that act more than once.
  std::map<RankLane, ActId> lane_heads_;              // What each lane is stuck at.
  std::unordered_map<Rank, ActId> running_calls_;
  std::unordered_map<Rank, ActId> deaths_;
  std::unordered_set<Rank> killed_;
  std::unordered_map<MeetingId, PartyId> meeting_obstacles_;
  std::unordered_map<JoinId, PartyId> join_obstacles_;
  std::unordered_map<MeetingId, Absence> absences_;
};

}  // namespace

std::vector<Blocked> find_waits(const History& history) {
  Waits waits(history);
  std::vector<Blocked> found;
  for (const ActId act : waits.stuck_acts()) found.push_back(waits.reason_for(act));
  return found;
}

causes::Waiting waiting_of(const History& history, const Blocked& blocked) {
  const Describer describe(history.prepared);
  causes::Waiting waiting{describe.mention(blocked.act), blocked.why};
  if (blocked.other != none<PartyId>) {
    waiting.awaited = describe.mention(blocked.other);
  } else if (blocked.on != none<ActId>) {
    waiting.awaited = describe.mention(blocked.on);
  } else if (blocked.party != none<PartyId>) {
    const MeetingId meeting = history.pairing.meeting_of(blocked.party);
    waiting.absent = blocked.why == Why::unlogged ? history.pairing.absent_from(meeting)
                                                  : surely_absent_from(history, meeting);
  }
  if (blocked.why == Why::lane_order) waiting.lane = describe.lane(blocked.act);
  if (blocked.why == Why::full_edge)
    waiting.depth = history.plan.ranks[waiting.waiter.rank()].edges[blocked.edge].depth;
  return waiting;
}

std::vector<Rank> surely_absent_from(const History& history, MeetingId meeting) {
  std::vector<Rank> absent = history.pairing.absent_from(meeting);
  std::erase_if(absent, [&](Rank rank) { return history.plan.ranks[rank].extent == Extent::cut_off; });
  return absent;
}

std::vector<Rank> absent_without_gap(const History& history, MeetingId meeting) {
  std::vector<Rank> absent = surely_absent_from(history, meeting);
  std::erase_if(absent, [&](Rank rank) { return history.plan.ranks[rank].first_after_gap != none<TaskId>; });
  return absent;
}

std::vector<Knot> find_knots(const History& history) {
  using wait_graph::Node;
  Waits waits(history);
  Table<Node, Blocked> reasons;
  Table<ActId, Node> nodes(history.acts.size(), none<Node>);
  const auto node_of = [&](ActId act) {
    if (nodes[act] == none<Node>) nodes[act] = reasons.add(waits.reason_for(act));
    return nodes[act];
  };
  for (const ActId act : waits.stuck_acts()) node_of(act);
  // The list can grow, because a call that buffered and left may stand for a meeting that lacks a party.
  std::vector<wait_graph::Arc> arcs;
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    if (const ActId on = reasons[id_at<Node>(i)].on; on != none<ActId>)
      arcs.push_back({id_at<Node>(i), node_of(on)});
  }

  std::vector<Knot> knots;
  for (const wait_graph::Knot& found : wait_graph::knots_of(reasons.size(), arcs)) {
    const Why why = reasons[found.core[0]].why;
    if (why == Why::nothing || why == Why::unlogged) continue;
    ENSURE(found.is_cycle || why == Why::no_partner || why == Why::halted || why == Why::full_queue);
    Knot& knot = knots.emplace_back();
    for (const Node node : found.core) knot.waits.push_back(reasons[node]);
    for (const Node node : found.stuck) {
      const Rank rank = history.acts[reasons[node].act].rank;
      if (knot.stuck.empty() || knot.stuck.back() != rank) knot.stuck.push_back(rank);
      if (why == Why::halted && reasons[node].other != none<PartyId>) knot.calls.push_back(reasons[node]);
    }
  }
  return knots;
}

}  // namespace rehearse::detail
