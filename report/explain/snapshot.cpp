#include "report/explain/snapshot.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "checker/describer.h"
#include "checker/order/waits.h"
#include "checker/properties/mismatch.h"
#include "checker/result.h"
#include "checker/values/symbolic_run.h"
#include "checker/values/term_text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"
#include "sim/peaks.h"

namespace rehearse::detail {
namespace {

Taint mismatches_in(const History& history) {
  Taint taint;
  find_mismatches(history, meetings_that_may_mismatch(history.prepared), taint);
  return taint;
}

class SnapshotBuilder {
 public:
  SnapshotBuilder(const Job& job, const History& history, const Limits& limits)
      : job_(job),
        history_(history),
        describe_(history.prepared),
        taint_(mismatches_in(history)),
        terms_(limits.tasks),
        values_(terms_, history.prepared, history.run.order, taint_),
        journals_(journals_of(history.prepared, history.run)) {
    for (const Blocked& blocked : find_waits(history)) waits_.emplace(blocked.act, blocked);
  }

  RankSnapshot of(Rank rank) const {
    RankSnapshot snapshot{.rank = rank,
                          .has_ended = journals_[rank].size() == 2 * history_.acts.of(rank).size()};
    for (const ActId act : history_.started_on(rank)) {
      if (history_.happened(finish_of(act))) continue;
      const Blocked& blocked = waits_.at(act);
      snapshot.running.push_back(own_mention(act) +
                                 (blocked.why == Blocked::Why::nothing
                                      ? ""
                                      : ", which " + predicate_of(waiting_of(history_, blocked))));
    }
    add_lanes(snapshot);
    add_edges(snapshot);
    add_buffers(snapshot);
    return snapshot;
  }

 private:
  std::string own_mention(ActId act) const { return text_without_rank(describe_.mention(act)); }

  void add_lanes(RankSnapshot& snapshot) const {
    constexpr std::size_t most_named = 3;
    std::map<LaneId, RankSnapshot::Lane> lanes;
    history_.acts.in_lane_order(snapshot.rank, [&](ActId act) {
      if (history_.happened(start_of(act))) return;
      RankSnapshot::Lane& lane = lanes[history_.acts.task(act).lane];
      if (lane.left++ == 0) lane.name = text_of(describe_.lane(act));
      // Where there is no order, each task's next act says more than one task's next few.
      const bool is_next = history_.ordered_lane_of(act) || waits_.contains(act);
      if (is_next && lane.next.size() < most_named) lane.next.push_back(own_mention(act));
    });
    for (auto& [id, lane] : lanes) snapshot.lanes.push_back(std::move(lane));
  }

  void add_edges(RankSnapshot& snapshot) const {
    const RankPlan& own = job_.plan.ranks[snapshot.rank];
    Table<TaskId, std::uint64_t> finished(own.tasks.size());
    for (const Event event : journals_[snapshot.rank])
      finished[event.task] += event.phase == Phase::finish ? 1 : 0;
    const auto name = [&](TaskId task) {
      return task == none<TaskId> ? "nothing"
                                  : text_of(describe_.name(history_.acts.id(snapshot.rank, task, 0)));
    };
    for (const Edge& edge : own.edges) {
      const bool is_queue = edge.kind == EdgeKind::queue;
      if (edge.depth == unbounded && !is_queue) continue;
      const auto tokens_at = [&](TaskId end) -> std::uint64_t {
        if (is_queue) return end == none<TaskId> ? 0 : finished[end];
        return finished[end] /
               (own.tasks[end].acts / std::min(own.tasks[edge.from].acts, own.tasks[edge.to].acts));
      };
      if (tokens_at(edge.from) > tokens_at(edge.to))
        snapshot.edges.push_back({name(edge.from) + " -> " + name(edge.to),
                                  tokens_at(edge.from) - tokens_at(edge.to), edge.depth});
    }
  }

  void add_buffers(RankSnapshot& snapshot) const {
    const Rank rank = snapshot.rank;
    Holdings holdings(job_.plan, rank);
    for (const Event event : journals_[rank]) holdings.apply(event);
    const auto& buffers = job_.plan.ranks[rank].buffers;
    for (const BufferId id : buffers.ids()) {
      if (holdings.values_held(id) == 0) continue;
      std::string holds;
      for (std::uint32_t slot = 0; slot < buffers[id].slots; ++slot)
        holds += (slot == 0 ? "" : "; ") + contents(buffers[id], values_.held_in(rank, id, slot));
      snapshot.buffers.push_back({text_of(describe_.buffer(rank, id)),
                                  holdings.values_held(id) * job_.plan.type_of(rank, id).bytes(), holds});
    }
  }

  std::string contents(const Buffer& buffer, const Held& held) const {
    if (held.writer == none<ActId> && buffer.initially == Initially::unwritten) return "nothing yet";
    std::string origin = held.writer == none<ActId> ? "its first value" : "from " + own_mention(held.writer);
    // A compiled plan's terms are mostly slicing, and its tasks' names say more.
    if (job_.reference.proof() == ValueProof::slices || held.term == none<TermId> ||
        terms_.poison_of(held.term) != none<PoisonId>)
      return origin;
    return fmt::format("`{}`, {}", text_of(terms_, held.term), origin);
  }

  const Job& job_;
  const History& history_;
  Describer describe_;
  Taint taint_;
  TermStore terms_;
  SymbolicRun values_;
  Journals journals_;
  std::map<ActId, Blocked> waits_;
};

}  // namespace

std::string event_text(const PreparedPlan& prepared, Moment moment) {
  return text_of(Describer(prepared).mention(act_of(moment))) +
         (phase_of(moment) == Phase::start ? " starts" : " finishes");
}

Snapshot snapshot_of(const Job& job, const PreparedPlan& prepared, const Joins& joins, const Run& run,
                     std::size_t event, std::span<const Rank> ranks, const Limits& limits) {
  const Run beginning{{run.order.begin(), run.order.begin() + static_cast<std::ptrdiff_t>(event)},
                      Ending::cut_short};
  const History history(prepared, joins, beginning);
  const SnapshotBuilder builder(job, history, limits);
  Snapshot snapshot{event, run.order.size(), event == 0 ? "" : event_text(prepared, beginning.order.back())};
  for (const Rank rank : ranks) snapshot.ranks.push_back(builder.of(rank));
  return snapshot;
}

}  // namespace rehearse::detail
