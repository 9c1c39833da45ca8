#include "tests/checker/explorer.h"

#include <algorithm>
#include <unordered_set>

#include "runtime/access.h"
#include "sim/world.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_states = 6'000;

int level_of(Role role) { return role == Role::fetch ? index(Role::feed) : index(role); }

class Explorer {
 public:
  Explorer(const Plan& plan, Model model) : plan_(plan), cluster_(plan), joins_(cluster_.pairing, model) {}

  std::optional<std::set<Kind>> run() {
    happened_.resize(2 * cluster_.acts.size());
    visit(World(cluster_, joins_, ignored_));
    if (states_.size() > most_states) return std::nullopt;
    for (const auto& [first, second] : overtakes_) {
      if (overtakes_.contains({second, first}) && clash(first, second)) kinds_.insert(Kind::race);
    }
    return kinds_;
  }

 private:
  bool has(Moment moment) const { return happened_[index(moment)]; }

  void visit(const World& world) {
    if (states_.size() > most_states || !states_.insert(happened_).second) return;
    bool can_move = false;
    for (std::uint32_t i = 0; i < happened_.size(); ++i) {
      if (!world.is_possible(Moment{i})) continue;
      can_move = true;
      if (phase_of(Moment{i}) == Phase::start) observe_start(act_of(Moment{i}));
      World next = world;
      next.apply(Moment{i}, ignored_);
      ignored_.clear();
      happened_[i] = true;
      visit(next);
      happened_[i] = false;
    }
    if (!can_move && !world.has_ended()) kinds_.insert(Kind::hang);
  }

  void observe_start(ActId act) {
    const Task& task = cluster_.acts.task(act);
    if (std::holds_alternative<Exchange>(task.work) && clash(act, act)) kinds_.insert(Kind::race);
    for (const ActId other : cluster_.acts.of(cluster_.acts[act].rank)) {
      if (other == act) continue;
      if (has(finish_of(other))) {
        if (std::holds_alternative<Free>(cluster_.acts.task(other).work) && clash(other, act))
          kinds_.insert(Kind::race);
        continue;
      }
      overtakes_.insert({act, other});
      if (is_due_before(other, act)) kinds_.insert(Kind::tick_order);
    }
  }

  bool is_due_before(ActId first, ActId second) const {
    const Task& a = cluster_.acts.task(first);
    const Task& b = cluster_.acts.task(second);
    const Act& earlier = cluster_.acts[first];
    const Act& later = cluster_.acts[second];
    const bool pops_its_item = std::ranges::any_of(plan_.ranks[later.rank].edges, [&](const Edge& edge) {
      return edge.kind == EdgeKind::queue && edge.from == earlier.task && edge.to == later.task &&
             earlier.number == later.number;
    });
    return pops_its_item || (b.role != Role::compute && level_of(a.role) < level_of(b.role) &&
                             earlier.number / a.acts == later.number / b.acts);
  }

  // Each slot that the act touches, and whether it changes it.
  std::vector<std::pair<SlotId, bool>> touches(ActId id) const {
    const Act& act = cluster_.acts[id];
    const RankPlan& rank = plan_.ranks[act.rank];
    const Slots slots(rank);
    std::vector<std::pair<SlotId, bool>> all;
    for_each_access(rank, rank.tasks[act.task], [&](const Access& access) {
      const Stretch values = values_of(rank.buffers[access.buffer], rank.tasks[act.task], act.number);
      for (std::uint32_t i = 0; i < values.count; ++i)
        all.emplace_back(slots.holding(access.buffer, values.first + i), access.use != Use::read);
    });
    return all;
  }

  bool clash(ActId first, ActId second) const {
    const auto a = touches(first);
    const auto b = touches(second);
    for (std::size_t i = 0; i < a.size(); ++i) {
      for (std::size_t j = first == second ? i + 1 : 0; j < b.size(); ++j) {
        if (a[i].first == b[j].first && (a[i].second || b[j].second)) return true;
      }
    }
    return false;
  }

  const Plan& plan_;
  Cluster cluster_;
  Joins joins_;
  std::vector<Moment> ignored_;
  std::vector<bool> happened_;
  std::unordered_set<std::vector<bool>> states_;
  std::set<std::pair<ActId, ActId>> overtakes_;  // The first can start before the second has finished.
  std::set<Kind> kinds_;
};

}  // namespace

std::optional<std::set<Kind>> explore_every_order(const Plan& plan, Model model) {
  return Explorer(plan, model).run();
}

}  // namespace rehearse::detail
