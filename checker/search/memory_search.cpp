#include "checker/search/memory_search.h"

#include <algorithm>

#include "checker/search/peak_bound.h"
#include "checker/search/state_hash.h"
#include "runtime/access.h"
#include "sim/peaks.h"
#include "sim/schedulers/guided.h"
#include "sim/world.h"

namespace rehearse::detail {
namespace {

// Says which of one rank's acts can start, by letting everything else happen as soon as it can. Without the
// other ranks, calls finish at will, which allows every real order and costs nothing for the rest of the job.
class Outlook {
 public:
  Outlook(const History& history, Rank rank, bool with_other_ranks) : acts_(history.acts), rank_(rank) {
    if (with_other_ranks) {
      world_.emplace(history.prepared, history.joins, woken_);
    } else {
      alone_.emplace(history.prepared.wirings[rank], Model::unbuffered, woken_tasks_);
    }
  }

  bool can_start(ActId id) const {
    if (world_) return world_->is_possible(start_of(id));
    return alone_->acts_finished(acts_[id].task) == acts_[id].number && alone_->can_start(acts_[id].task);
  }

  void start(ActId act) {
    apply(start_of(act));
    if (alone_) apply(finish_of(act));
  }

  // Appends the rank's acts that have become ready.
  void settle(std::vector<ActId>& ready) {
    for (const TaskId task : woken_tasks_)
      ready.push_back(acts_.id(rank_, task, alone_->acts_finished(task)));
    woken_tasks_.clear();
    while (!woken_.empty()) {
      const Moment moment = woken_.back();
      woken_.pop_back();
      if (phase_of(moment) == Phase::start && acts_[act_of(moment)].rank == rank_) {
        ready.push_back(act_of(moment));
      } else if (world_->is_possible(moment)) {
        apply(moment);
      }
    }
  }

  void rewind(std::size_t depth) {
    for (; path_.size() > depth; path_.pop_back()) {
      const TaskId task = acts_[act_of(path_.back())].task;
      if (world_) {
        world_->revert(path_.back());
      } else if (phase_of(path_.back()) == Phase::start) {
        alone_->revert_start(task);
      } else {
        alone_->revert_finish(task);
      }
    }
  }

  const std::vector<Moment>& path() const { return path_; }
  std::uint64_t work() const { return work_; }

 private:
  void apply(Moment moment) {
    path_.push_back(moment);
    ++work_;
    const TaskId task = acts_[act_of(moment)].task;
    if (world_) {
      world_->apply(moment, woken_);
    } else if (phase_of(moment) == Phase::start) {
      alone_->start(task, woken_tasks_);
    } else {
      alone_->finish(task, woken_tasks_);
    }
  }

  const Acts& acts_;
  Rank rank_;
  std::vector<Moment> woken_;
  std::vector<TaskId> woken_tasks_;
  std::optional<World> world_;
  std::optional<RankState> alone_;
  std::vector<Moment> path_;
  std::uint64_t work_ = 0;
};

class PeakSearch {
 public:
  PeakSearch(const History& history, Rank rank, bool with_other_ranks)
      : history_(history),
        rank_(rank),
        own_(history.plan.ranks[rank]),
        first_act_(history.acts.of(rank).first),
        outlook_(history, rank, with_other_ranks),
        holdings_(history.plan, rank),
        is_finished_(history.acts.of(rank).size()),
        turn_takers_(own_.lanes.size() + 1) {}

  // Nothing if the allowance runs out first.
  std::optional<bool> can_pass(std::uint64_t limit, const Allowance& allowance) {
    for (std::uint64_t round = 0; holdings_.held().bytes <= limit; ++round) {
      if (round % 256 == 255 && allowance.less(effort()).is_spent()) return std::nullopt;
      if (!go_on() && !backtrack()) return false;
    }
    return true;
  }

  // The beginning of a run that gets to where the search stands.
  std::vector<Moment> order() const {
    std::vector<Moment> order;
    auto own = journal_.begin();
    for (const Moment moment : outlook_.path()) {
      if (history_.acts[act_of(moment)].rank != rank_) {
        order.push_back(moment);
      } else if (phase_of(moment) == Phase::start) {
        while (order.emplace_back(*own++) != moment) continue;
      }
    }
    return order;
  }

  Effort effort() const { return effort_ + Effort{.work = outlook_.work() + is_finished_.size()}; }

 private:
  struct Branch {
    std::size_t outlook_depth;
    std::size_t journal_depth;
    std::vector<ActId> ready;
    std::size_t untried;
  };

  bool go_on() {
    outlook_.settle(ready_);
    std::ranges::sort(ready_);
    ready_.erase(std::unique(ready_.begin(), ready_.end()), ready_.end());
    std::erase_if(ready_, [&](ActId act) { return !outlook_.can_start(act); });
    effort_.work += ready_.size();
    if (ready_.empty()) return false;
    auto next = std::ranges::find_if(ready_, [&](ActId act) { return costs_nothing(act); });
    if (next == ready_.end()) {
      if (ready_.size() > 1 && !seen_.is_new(hash_)) return false;
      if (ready_.size() > 1) {
        ++effort_.states;
        branches_.push_back({outlook_.path().size(), journal_.size(), ready_, 1});
      }
      next = ready_.begin();
    }
    start(*next);
    return true;
  }

  bool backtrack() {
    if (branches_.empty()) return false;
    ++effort_.runs;
    Branch& branch = branches_.back();
    outlook_.rewind(branch.outlook_depth);
    for (; journal_.size() > branch.journal_depth; journal_.pop_back()) {
      const Moment moment = journal_.back();
      holdings_.revert({history_.acts[act_of(moment)].task, phase_of(moment)});
      toggle(moment);
      if (phase_of(moment) == Phase::start)
        for_each_turn(act_of(moment), [&](std::size_t turn) { turn_takers_[turn].pop_back(); });
    }
    ready_ = branch.ready;
    const ActId next = ready_[branch.untried++];
    if (branch.untried == ready_.size()) branches_.pop_back();
    start(next);
    return true;
  }

  // A start that takes no turn and lets nothing go can only add to any later peak.
  bool costs_nothing(ActId act) const {
    bool is_free = true;
    for_each_turn(act, [&](std::size_t) { is_free = false; });
    for_each_running_cause(act, [&](ActId cause) {
      for_each_access(own_, history_.acts.task(cause), [&](const Access&) { is_free = false; });
    });
    return is_free;
  }

  // The last turn is the rank's one call under `one_call_at_a_time`.
  template <class Visit>
  void for_each_turn(ActId act, const Visit& visit) const {
    const Task& task = history_.acts.task(act);
    if (task.lane != none<LaneId> && !own_.lanes[task.lane].is_ordered()) visit(index(task.lane));
    if (takes_call_turn(history_.plan, history_.joins.model(), rank_, task)) visit(own_.lanes.size());
  }

  template <class Visit>
  void for_each_running_cause(ActId act, const Visit& visit) const {
    history_.for_each_local_cause(start_of(act), [&](Moment cause) {
      if (phase_of(cause) == Phase::finish && !is_finished(act_of(cause))) visit(act_of(cause));
    });
  }

  void start(ActId act) {
    for_each_running_cause(act, [&](ActId cause) { record(finish_of(cause)); });
    for_each_turn(act, [&](std::size_t turn) {
      std::vector<ActId>& takers = turn_takers_[turn];
      if (!takers.empty() && !is_finished(takers.back()) && !history_.acts.task(takers.back()).detached)
        record(finish_of(takers.back()));
      takers.push_back(act);
    });
    record(start_of(act));
    outlook_.start(act);
  }

  void record(Moment moment) {
    journal_.push_back(moment);
    holdings_.apply({history_.acts[act_of(moment)].task, phase_of(moment)});
    toggle(moment);
  }

  void toggle(Moment moment) {
    hash_.toggle(index(moment));
    if (phase_of(moment) == Phase::finish) is_finished_[index(act_of(moment)) - first_act_].flip();
  }

  bool is_finished(ActId act) const { return is_finished_[index(act) - first_act_]; }

  const History& history_;
  Rank rank_;
  const RankPlan& own_;
  std::size_t first_act_;
  Outlook outlook_;
  Holdings holdings_;
  std::vector<Moment> journal_;  // The rank's own moments, each finish as late as it can be.
  std::vector<bool> is_finished_;
  std::vector<std::vector<ActId>> turn_takers_;
  std::vector<ActId> ready_;
  std::vector<Branch> branches_;
  StateHash hash_;
  SeenStates seen_;
  Effort effort_;
};

// The outlook lets other ranks take their turns in only one way.
bool others_contend(const History& history, Rank rank) {
  const Contenders contenders(history.prepared, history.joins.model());
  for (const ActId id : history.acts.ids()) {
    const Act& act = history.acts[id];
    if (act.rank != rank && contenders.has(act.rank, act.task)) return true;
  }
  return false;
}

}  // namespace

std::uint64_t bytes_in_all_slots(const Plan& plan, Rank rank) {
  constexpr double most = 0x1p63;
  double bytes = 0;
  std::uint64_t exact = 0;
  for (const Buffer& buffer : plan.ranks[rank].buffers) {
    bytes += buffer.slots * static_cast<double>(plan.types[buffer.type].bytes());
    exact += buffer.slots * plan.types[buffer.type].bytes();
  }
  return bytes < most ? exact : Allowance::endless;
}

bool stays_within(const History& history, Rank rank, std::uint64_t limit, const Allowance& allowance) {
  return bound_on_peak(history, rank) <= limit ||
         PeakSearch(history, rank, false).can_pass(limit, allowance) == false;
}

ExcessSearch search_for_excess(const History& history, Rank rank, std::uint64_t limit,
                               const Allowance& allowance) {
  if (bound_on_peak(history, rank) <= limit) return {};
  PeakSearch alone(history, rank, false);
  if (alone.can_pass(limit, allowance.share(2)) == false) return {.effort = alone.effort()};

  PeakSearch among_others(history, rank, true);
  const std::optional<bool> passes = among_others.can_pass(limit, allowance.less(alone.effort()));
  const Effort effort = alone.effort() + among_others.effort() + Effort{.work = history.acts.size()};
  if (passes != true) return {.is_complete = passes && !others_contend(history, rank), .effort = effort};
  const std::vector<Moment> order = among_others.order();
  GuidedScheduler scheduler(order);
  return {.excess = simulate(history.prepared, history.joins, scheduler), .effort = effort};
}

}  // namespace rehearse::detail
