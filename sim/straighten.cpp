#include "sim/straighten.h"

#include <algorithm>
#include <deque>
#include <set>

#include "sim/schedulers/replay.h"
#include "sim/world.h"

namespace rehearse::detail {
namespace {

class Straightener {
 public:
  Straightener(const PreparedPlan& prepared, const Joins& joins, const Journals& journals)
      : prepared_(prepared), world_(prepared, joins, woken_) {
    for (const Rank rank : journals.ids()) {
      const std::vector<Moment> moments = ReplayScheduler::moments_in(prepared, rank, journals[rank]);
      left_.add({moments.begin(), moments.end()});
    }
  }

  Run run() && {
    while (follow_journals() || take_one_out_of_turn()) woken_.clear();
    return std::move(run_);
  }

 private:
  void take(std::deque<Moment>& left, const std::deque<Moment>::iterator& moment) {
    world_.apply(*moment, woken_);
    run_.order.push_back(*moment);
    left.erase(moment);
  }

  bool follow_journals() {
    const std::size_t before = run_.order.size();
    for (std::deque<Moment>& left : left_) {
      while (!left.empty() && world_.is_possible(left.front())) take(left, left.begin());
    }
    return run_.order.size() > before;
  }

  // The one that is nearest to the front of its journal.
  bool take_one_out_of_turn() {
    Table<Rank, std::set<LaneId>> passed_lanes(left_.size());
    for (std::size_t depth = 0;
         std::ranges::any_of(left_, [&](const auto& left) { return depth < left.size(); }); ++depth) {
      for (const Rank rank : left_.ids()) {
        if (depth >= left_[rank].size()) continue;
        const auto moment = left_[rank].begin() + static_cast<std::ptrdiff_t>(depth);
        const LaneId lane = prepared_.acts.task(act_of(*moment)).lane;
        const bool jumps_a_turn = phase_of(*moment) == Phase::start && lane != none<LaneId> &&
                                  !passed_lanes[rank].insert(lane).second;
        if (jumps_a_turn || !world_.is_possible(*moment)) continue;
        take(left_[rank], moment);
        return true;
      }
    }
    return false;
  }

  const PreparedPlan& prepared_;
  std::vector<Moment> woken_;
  World world_;
  Table<Rank, std::deque<Moment>> left_;
  Run run_;
};

}  // namespace

std::optional<Journals> straightened(const PreparedPlan& prepared, const Joins& joins,
                                     const Journals& journals) {
  Journals found = journals_of(prepared, Straightener(prepared, joins, journals).run());
  const bool has_all =
      std::ranges::equal(found, journals, [](const auto& a, const auto& b) { return a.size() == b.size(); });
  return has_all ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace rehearse::detail
