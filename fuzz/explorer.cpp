#include "fuzz/explorer.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "checker/values/numbers.h"
#include "runtime/access.h"
#include "sim/tensors.h"
#include "sim/world.h"

namespace rehearse::detail {
namespace {

int level_of(Role role) { return role == Role::fetch ? index(Role::feed) : index(role); }

// For two acts of one rank.
bool is_due_before(const PreparedPlan& prepared, ActId first, ActId second) {
  const Task& a = prepared.acts.task(first);
  const Task& b = prepared.acts.task(second);
  const Act& earlier = prepared.acts[first];
  const Act& later = prepared.acts[second];
  if (b.role != Role::compute && level_of(a.role) < level_of(b.role) &&
      earlier.number / a.acts == later.number / b.acts)
    return true;
  return earlier.number == later.number &&
         std::ranges::any_of(prepared.plan.ranks[later.rank].edges, [&](const Edge& edge) {
           return edge.kind == EdgeKind::queue && edge.from == earlier.task && edge.to == later.task;
         });
}

bool owners_fetch(const Job& job) {
  std::multiset<std::pair<std::string, Rank>> made;
  std::multiset<std::pair<std::string, Rank>> owed;
  for (const Rank rank : job.plan.ranks.ids()) {
    for (const Task& task : job.plan.ranks[rank].tasks) {
      if (const auto* fetch = job.plan.function_if<Fetch>(task))
        made.emplace(job.plan.names[fetch->name], rank);
    }
  }
  if (job.reference.program()) {
    const Plan& plan = job.reference.program()->plan;
    for (const auto& [fetch, owners] : job.reference.program()->outputs) {
      for (const Rank rank : owners)
        owed.emplace(plan.names[plan.function_if<Fetch>(plan.ranks[Rank{0}].tasks[fetch])->name], rank);
    }
  } else if (job.reference.graph()) {
    for (const Graph::Output& fetch : job.reference.graph()->fetches) {
      for (const Rank rank :
           job.reference.graph()->placements[job.reference.graph()->nodes[fetch.node].placement].ranks)
        if (job.client == Client::multi) owed.emplace(fetch.name, rank);
      if (job.client == Client::single) owed.emplace(fetch.name, Rank{0});
    }
  }
  return made == owed || (!job.reference.program() && !job.reference.graph());
}

bool has_right_numbers(const Job& job, const PreparedPlan& prepared, const Run& run, std::uint64_t seed) {
  const Inputs inputs(job, seed);
  NumberJudge judge(job, inputs, Limits{}.tensor_bytes);
  judge.add(compute_fetches(prepared, run, inputs, Limits{}.tensor_bytes));
  return judge.all_agree();
}

class Explorer {
 public:
  Explorer(const Job& job, Model model, std::size_t most_states)
      : job_(job),
        prepared_(job.plan),
        acts_(prepared_.acts),
        pairing_(prepared_.pairing),
        joins_(pairing_, model),
        most_states_(most_states),
        happened_(2 * acts_.size()),
        overtakes_(acts_.size(), Table<ActId, bool>(acts_.size())) {
    for (const ActId act : acts_.ids()) note_touches(act);
  }

  std::optional<Exploration> run() && {
    visit(World(prepared_, joins_, ignored_));
    if (states_.size() > most_states_) return std::nullopt;
    for (const ActId a : acts_.ids()) {
      for (const ActId b : acts_.of(acts_[a].rank)) {
        if (overtakes_[a][b] && is_due_before(prepared_, b, a)) found_.faults.insert(Kind::tick_order);
        if (overtakes_[a][b] && overtakes_[b][a] && clash(a, b)) found_.faults.insert(Kind::race);
      }
    }
    if (!owners_fetch(job_)) found_.faults.insert(Kind::ownership);
    for (const Finding& finding : job_.findings) {
      if (finding.severity == Severity::error) found_.faults.insert(finding.kind);
    }
    // Without a race, every order computes the same.
    if (found_.faults.empty() && !has_right_numbers(job_, prepared_, whole_run_, 0))
      found_.faults.insert(Kind::wrong_value);
    return found_;
  }

 private:
  struct Touch {
    SlotId slot;
    bool changes;
    std::set<std::uint64_t> bytes;  // One by one. Empty for all of the slot.
  };
  struct Value {
    Rank rank;
    std::uint64_t bytes;
    std::vector<ActId> users;
  };

  bool has(Moment moment) const { return happened_.items[index(moment)]; }

  static std::set<std::uint64_t> bytes_in(const RankPlan& own, RangeId id) {
    std::set<std::uint64_t> bytes;
    for (std::uint64_t byte = 0; id != none<RangeId> && byte < own.ranges[id].bytes(); ++byte)
      bytes.insert(own.ranges[id].begin_of(byte / own.ranges[id].length) + byte % own.ranges[id].length);
    return bytes;
  }

  static bool overlap(const Touch& a, const Touch& b) {
    return a.slot == b.slot &&
           (a.bytes.empty() || b.bytes.empty() ||
            std::ranges::any_of(a.bytes, [&](std::uint64_t byte) { return b.bytes.contains(byte); }));
  }

  void note_touches(ActId id) {
    const Act& act = acts_[id];
    const RankPlan& own = job_.plan.ranks[act.rank];
    const Slots slots(own);
    std::vector<Touch>& touches = touches_[touches_.add({})];
    for_each_access(own, acts_.task(id), [&](const Access& access) {
      const Stretch values = values_of(own.buffers[access.buffer], acts_.task(id), act.number);
      for (std::uint32_t value = values.first; value < values.first + values.count; ++value) {
        touches.push_back(
            {slots.holding(access.buffer, value), access.use != Use::read, bytes_in(own, access.range)});
        const Value unused{act.rank, job_.plan.type_of(act.rank, access.buffer).bytes()};
        values_.try_emplace({act.rank, access.buffer, value}, unused).first->second.users.push_back(id);
      }
    });
  }

  void visit(const World& world) {
    observe_memory();
    bool must_move = false;
    for (const Moment moment : happened_.ids()) {
      if (has(moment) || !world.is_possible(moment)) continue;
      must_move = must_move || phase_of(moment) == Phase::start || !may_refuse_to_buffer(act_of(moment));
      if (phase_of(moment) == Phase::start) observe_start(act_of(moment));
      happened_[moment] = true;
      path_.push_back(moment);
      if (states_.size() <= most_states_ && states_.insert(happened_.items).second) {
        World next = world;
        next.apply(moment, ignored_);
        ignored_.clear();
        visit(next);
      }
      path_.pop_back();
      happened_[moment] = false;
    }
    if (must_move) return;
    if (!world.has_ended()) {
      found_.faults.insert(Kind::hang);
      return;
    }
    whole_run_.order = path_;
    for (const MeetingId meeting : pairing_.meetings()) {
      const Channel& channel = job_.plan.channels[pairing_.channel_of(pairing_.members_of(meeting)[0])];
      if (!pairing_.is_complete(meeting) && channel.traffic != Traffic::first_use)
        found_.faults.insert(Kind::mismatch);
    }
  }

  bool may_refuse_to_buffer(ActId act) const {
    for (const PartyId party : pairing_.parties_of(act)) {
      const MeetingId meeting = pairing_.meeting_of(party);
      if (!joins_.follows_the_model(party)) continue;
      const auto is_there = [&](PartyId member) { return has(start_of(pairing_.act_of(member))); };
      if (!pairing_.is_complete(meeting) || !std::ranges::all_of(pairing_.members_of(meeting), is_there))
        return prepared_.buffers_at_will(joins_);
    }
    return false;
  }

  void observe_memory() {
    Table<Rank, std::uint64_t> held(job_.plan.ranks.size());
    for (const auto& [key, value] : values_) {
      const bool is_made = std::ranges::any_of(value.users, [&](ActId act) { return has(start_of(act)); });
      if (is_made && !std::ranges::all_of(value.users, [&](ActId act) { return has(finish_of(act)); }))
        held[value.rank] += value.bytes;
    }
    found_.peak_bytes = std::max(found_.peak_bytes, std::ranges::max(held));
  }

  void observe_start(ActId act) {
    if (std::holds_alternative<Exchange>(acts_.task(act).work) && clash(act, act))
      found_.faults.insert(Kind::race);
    for (const ActId other : acts_.of(acts_[act].rank)) {
      if (other != act && !has(finish_of(other))) overtakes_[act][other] = true;
      if (has(finish_of(other)) && std::holds_alternative<Free>(acts_.task(other).work) && clash(other, act))
        found_.faults.insert(Kind::race);
    }
    for (const PartyId party : pairing_.parties_of(act)) {
      for (const PartyId member : pairing_.members_of(pairing_.meeting_of(party))) {
        if (has(start_of(pairing_.act_of(member))) && terms_of(member) != terms_of(party))
          found_.faults.insert(Kind::mismatch);
      }
    }
  }

  std::tuple<Pattern, Rank, bool, std::uint64_t> terms_of(PartyId party) const {
    const Collective* collective = pairing_.collective_of(party);
    const BufferId buffer = pairing_.buffer_given_by(party) != none<BufferId>
                                ? pairing_.buffer_given_by(party)
                                : pairing_.buffer_taken_by(party);
    return {collective ? collective->pattern : Pattern::barrier, collective ? collective->root : none<Rank>,
            collective && collective->is_nonblocking,
            buffer == none<BufferId> ? 0 : job_.plan.type_of(pairing_.rank_of(party), buffer).bytes()};
  }

  bool clash(ActId first, ActId second) const {
    const std::vector<Touch>& a = touches_[first];
    const std::vector<Touch>& b = touches_[second];
    for (std::size_t i = 0; i < a.size(); ++i) {
      for (std::size_t j = first == second ? i + 1 : 0; j < b.size(); ++j) {
        if (overlap(a[i], b[j]) && (a[i].changes || b[j].changes)) return true;
      }
    }
    return false;
  }

  const Job& job_;
  PreparedPlan prepared_;
  const Acts& acts_;
  const Pairing& pairing_;
  Joins joins_;
  std::size_t most_states_;
  Table<ActId, std::vector<Touch>> touches_;
  std::map<std::tuple<Rank, BufferId, std::uint32_t>, Value> values_;
  std::vector<Moment> ignored_;
  Table<Moment, bool> happened_;
  std::vector<Moment> path_;
  std::unordered_set<std::vector<bool>> states_;
  Table<ActId, Table<ActId, bool>> overtakes_;  // The first can start before the second has finished.
  Run whole_run_;
  Exploration found_;
};

}  // namespace

std::optional<Exploration> explore_every_order(const Job& job, Model model, std::size_t most_states) {
  constexpr std::uint64_t most_acts = 200;
  if (acts_per_step(job.plan) * job.plan.steps > most_acts) return std::nullopt;
  return Explorer(job, model, most_states).run();
}

std::set<Kind> faults_in_run(const Job& job, const PreparedPlan& prepared, const Run& run,
                             std::uint64_t seed) {
  std::set<Kind> faults;
  Table<ActId, bool> has_finished(prepared.acts.size());
  for (const Moment moment : run.order) {
    const ActId act = act_of(moment);
    if (phase_of(moment) == Phase::finish) has_finished[act] = true;
    if (phase_of(moment) == Phase::finish || prepared.acts.task(act).role == Role::compute) continue;
    for (const ActId other : prepared.acts.of(prepared.acts[act].rank)) {
      if (!has_finished[other] && prepared.acts.task(other).role != Role::compute &&
          is_due_before(prepared, other, act))
        faults.insert(Kind::tick_order);
    }
  }
  if (!owners_fetch(job)) faults.insert(Kind::ownership);
  if (run.ending != Ending::finished) faults.insert(Kind::hang);
  if (!has_right_numbers(job, prepared, run, seed)) faults.insert(Kind::wrong_value);
  return faults;
}

}  // namespace rehearse::detail
