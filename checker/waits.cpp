#include "checker/waits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "base/error.h"
#include "sim/turns.h"

namespace rehearse::detail {
namespace {

using Why = Blocked::Why;

class Waits {
 public:
  explicit Waits(const History& history)
      : history_(history), acts_(history.acts), pairing_(history.pairing), joins_(history.joins) {
    for (const Rank rank : history.plan.ranks.ids()) acts_.in_lane_order(rank, [&](ActId act) { note(act); });
  }

  // The first unfinished act of each task.
  const std::vector<ActId>& stuck_acts() const { return stuck_; }

  Blocked reason_for(ActId act) {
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
    if (started && runs_alone(history_.plan, identity.rank, task))
      running_calls_.try_emplace(identity.rank, act);
    if (history_.ordered_lane_of(act) ? !(started && task.detached) : started) {
      lane_heads_.try_emplace({identity.rank, task.lane}, act);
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
    history_.for_each_token(act, [&](Moment cause, const Dependency& dependency) {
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
    return {act, Why::lane_taken, lane_is_taken ? head->second : running_calls_.at(acts_[act].rank)};
  }

  // A call's own partners come first, so that the explanation is the same under every model that allows it.
  Blocked why_unfinished(ActId act) {
    for (const PartyId party : pairing_.parties_of(act)) {
      if (!joins_.waits(party)) continue;
      const MeetingId meeting = pairing_.meeting_of(party);
      const auto [entry, is_new] = meeting_obstacles_.try_emplace(meeting);
      if (is_new) entry->second = obstacle_among(pairing_.members_of(meeting));
      if (entry->second != none<PartyId>) return blocked_by(entry->second, party, Why::partner);
    }
    ENSURE(joins_.model() == Model::fused_batches);
    const PartyId party = *pairing_.parties_of(act).begin();
    const auto [entry, is_new] = join_obstacles_.try_emplace(joins_.join_of(party));
    if (is_new) entry->second = obstacle_among(joins_.members_of(entry->first));
    return blocked_by(entry->second, party, Why::linked_call);
  }

  // A started party that lacks a partner for good, else an awaited one that has not started, else none.
  PartyId obstacle_among(std::span<const PartyId> members) const {
    const auto found = std::ranges::find_if(members, [&](PartyId member) {
      return history_.started(member) && joins_.waits(member) &&
             joins_.lacks_a_party(pairing_.meeting_of(member));
    });
    if (found != members.end()) return *found;
    const auto late = std::ranges::find_if(
        members, [&](PartyId member) { return joins_.is_awaited(member) && !history_.started(member); });
    return late == members.end() ? none<PartyId> : *late;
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
  std::unordered_map<MeetingId, PartyId> meeting_obstacles_;
  std::unordered_map<JoinId, PartyId> join_obstacles_;
};

}  // namespace

std::vector<Knot> find_knots(const History& history) {
  constexpr std::uint32_t unvisited = ~0U;
  constexpr std::uint32_t on_path = unvisited - 1;
  Waits waits(history);
  std::vector<Knot> knots;
  Table<ActId, std::uint32_t> knot_of(history.acts.size(), unvisited);
  std::vector<Blocked> path;
  for (const ActId first : waits.stuck_acts()) {
    ActId act = first;
    for (path.clear(); act != none<ActId> && knot_of[act] == unvisited; act = path.back().on) {
      knot_of[act] = on_path;
      path.push_back(waits.reason_for(act));
    }
    const bool is_new = act == none<ActId> || knot_of[act] == on_path;
    if (is_new) {
      const auto begin = act == none<ActId> ? path.end() - 1 : std::ranges::find(path, act, &Blocked::act);
      knots.push_back({.waits = {begin, path.end()}});
    }
    const std::uint32_t knot = is_new ? static_cast<std::uint32_t>(knots.size() - 1) : knot_of[act];
    for (const Blocked& blocked : path) {
      knot_of[blocked.act] = knot;
      std::vector<Rank>& stuck = knots[knot].stuck;
      const Rank rank = history.acts[blocked.act].rank;
      if (stuck.empty() || stuck.back() != rank) stuck.push_back(rank);
    }
  }
  return knots;
}

}  // namespace rehearse::detail
