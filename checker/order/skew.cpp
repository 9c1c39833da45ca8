#include "checker/order/skew.h"

#include <algorithm>
#include <bit>

#include "checker/order/history.h"
#include "sim/schedulers/depth_first.h"

namespace rehearse::detail {
namespace {

using Member = Skew::Member;
using MemberSet = std::uint64_t;
constexpr std::size_t members_in_a_set = 64;

// For each moment, which of these members must have finished their first step before it.
Table<Moment, MemberSet> first_steps_before(const History& history, std::span<const Member> members) {
  Table<Moment, MemberSet> before(2 * history.acts.size());
  Table<JoinId, MemberSet> before_join(history.joins.ids().size());
  for (std::size_t bit = 0; bit < members.size(); ++bit) {
    const auto [rank, task] = members[bit];
    before[finish_of(history.acts.id(rank, task, history.plan.ranks[rank].tasks[task].acts - 1))] =
        MemberSet{1} << bit;
  }
  for (const Moment moment : history.run.order) {
    history.for_each_local_cause(moment, [&](Moment cause) { before[moment] |= before[cause]; });
    for (const PartyId party : history.pairing.parties_of(act_of(moment))) {
      MemberSet& join = before_join[history.joins.join_of(party)];
      if (phase_of(moment) == Phase::start && history.joins.is_awaited(party)) join |= before[moment];
      if (phase_of(moment) == Phase::finish && history.joins.waits(party)) before[moment] |= join;
    }
  }
  return before;
}

Skew skew_in(const History& history, std::span<const Member> members) {
  Skew skew;
  for (std::size_t first = 0; first < members.size(); first += members_in_a_set) {
    const auto laggards = members.subspan(first, std::min(members_in_a_set, members.size() - first));
    const Table<Moment, MemberSet> before = first_steps_before(history, laggards);
    for (const Member& leader : members) {
      const std::uint32_t acts = history.plan.ranks[leader.rank].tasks[leader.task].acts;
      for (;; ++skew.steps) {
        const ActId act = history.acts.id(leader.rank, leader.task, skew.steps * acts);
        const auto awaited = static_cast<std::size_t>(std::countr_one(before[start_of(act)]));
        if (awaited == laggards.size()) break;
        if (skew.steps + 1 == history.plan.steps)
          return {history.plan.steps, false, leader, laggards[awaited]};
      }
    }
  }
  return skew;
}

}  // namespace

Skew skew_among(const Plan& plan, Model model, const std::function<bool(Rank, TaskId)>& is_member) {
  constexpr std::uint32_t most_steps = 1024;
  constexpr std::uint64_t most_work = 4'000'000;
  std::vector<Member> members;
  for (const Rank rank : plan.ranks.ids()) {
    for (const TaskId task : plan.ranks[rank].tasks.ids()) {
      if (is_member(rank, task)) members.push_back({rank, task});
    }
  }
  const std::uint64_t work_in_a_step = acts_per_step(plan) * (1 + members.size() / members_in_a_set / 8);
  Plan longer = plan;
  for (longer.steps = 2;; longer.steps *= 2) {
    const PreparedPlan prepared(longer);
    const Joins joins(prepared.pairing, model);
    DepthFirstScheduler scheduler;
    const Run run = simulate(prepared, joins, scheduler);
    // Nobody gets further than a hang, and that many steps show it.
    if (run.ending != Ending::finished) return {longer.steps};
    const Skew skew = skew_in(History(prepared, joins, run), members);
    if (skew.is_bounded || longer.steps == most_steps || 2 * longer.steps * work_in_a_step > most_work)
      return skew;
  }
}

}  // namespace rehearse::detail
