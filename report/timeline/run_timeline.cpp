#include "report/timeline/run_timeline.h"

#include <algorithm>
#include <numeric>

#include "checker/describer.h"
#include "plan/hardware.h"
#include "plan/recording.h"
#include "report/explain/words.h"
#include "report/timeline/markings.h"
#include "runtime/access.h"
#include "sim/peaks.h"

namespace rehearse::detail {
namespace {

using Sort = Timeline::Sort;
using State = Timeline::State;

enum class Presence : std::uint8_t {
  hidden,
  drawn,
  marked,
  folded,  // Into the act before it, as are the kernels that make up one action of a schedule.
};

// Gives each moment a column: after all that it had to wait for, and leaving each drawn act some width.
Table<Moment, std::uint32_t> lay_out(const History& history, const TimedRun& timed,
                                     const Table<ActId, Presence>& presences, std::vector<double>& times) {
  using Spot = std::pair<std::uint32_t, std::uint32_t>;  // An instant, and a column within it.
  const auto after = [](Spot spot) { return Spot{spot.first, spot.second + 1}; };
  Table<Moment, Spot> spots(2 * history.acts.size());
  Table<JoinId, Spot> openings(history.joins.ids().size());
  std::map<std::pair<Rank, LaneId>, Spot> turns;
  std::vector<double> instants{0};
  std::vector<std::uint32_t> widths{1};
  for (const Moment moment : history.run.order) {
    if (timed.times[moment] > instants.back()) {
      instants.push_back(timed.times[moment]);
      widths.push_back(1);
    }
    const ActId act = act_of(moment);
    const bool finishes = phase_of(moment) == Phase::finish;
    // A lane that runs whichever is ready has an order only in this run, and so has a rank with a record.
    const LaneId lane = timed.follows_a_record ? none<LaneId> : history.acts.task(act).lane;
    const bool takes_turns =
        timed.follows_a_record || (lane != none<LaneId> && !history.ordered_lane_of(act));
    Spot* turn = takes_turns ? &turns[{history.acts[act].rank, lane}] : nullptr;
    Spot spot = std::max(Spot(instants.size() - 1, 0), turn ? *turn : Spot());
    history.for_each_local_cause(moment, [&](Moment cause) { spot = std::max(spot, spots[cause]); });
    if (finishes && (presences[act] == Presence::drawn || presences[act] == Presence::marked))
      spot = std::max(spot, after(spots[start_of(act)]));
    for (const PartyId party : history.pairing.parties_of(act)) {
      Spot& opening = openings[history.joins.join_of(party)];
      if (!finishes && history.joins.is_awaited(party)) opening = std::max(opening, spot);
      if (finishes && history.joins.waits(party)) spot = std::max(spot, after(opening));
    }
    spots[moment] = spot;
    if (turn) *turn = spot;
    widths.back() = std::max(widths.back(), spot.second + 1);
  }
  times.clear();
  for (std::size_t i = 0; i < instants.size(); ++i) times.insert(times.end(), widths[i], instants[i]);
  std::exclusive_scan(widths.begin(), widths.end(), widths.begin(), 0U);
  Table<Moment, std::uint32_t> columns;
  for (const auto& [instant, column] : spots) columns.add(widths[instant] + column);
  return columns;
}

std::string row_name(const Plan& plan, const Lane& lane) {
  std::string name = lane.name == none<NameId> ? "" : plan.names[lane.name];
  if (lane.kind == LaneKind::host) return name.starts_with("thread ") ? name : "host";
  if (lane.kind == LaneKind::allocator) return "allocator";
  if (name.empty()) return "lane";
  if (lane.kind == LaneKind::stream && name.starts_with("stream ")) return name;
  return (lane.kind == LaneKind::queue ? "group " : plan.repeats ? "lane " : "stream ") + name;
}

std::vector<Timeline::Port> ports_of(const Plan& plan) {
  std::map<std::pair<std::string_view, std::string_view>, std::map<Rank, std::string>> types;
  for (const Rank rank : plan.ranks.ids()) {
    const RankPlan& own = plan.ranks[rank];
    const auto add = [&](std::string_view role, NameId name, BufferId buffer) {
      types[{role, plan.names[name]}].try_emplace(rank, text_of(plan.type_of(rank, buffer)));
    };
    for (const BufferId buffer : own.buffers.ids()) {
      if (own.buffers[buffer].initially == Initially::input)
        add(plan.repeats ? "variable" : "feed", plan.inputs[own.buffers[buffer].input].name, buffer);
    }
    for (const Task& task : own.tasks) {
      if (const auto* feed = plan.function_if<Feed>(task))
        add("feed", plan.inputs[feed->input].name, own.output_of(std::get<Compute>(task.work)));
      if (const auto* fetch = plan.function_if<Fetch>(task))
        add("fetch", fetch->name, own.inputs_of(std::get<Compute>(task.work))[0]);
    }
  }
  std::vector<Timeline::Port> ports;
  ports.reserve(types.size());
  for (auto& [key, held] : types)
    ports.push_back({std::string(key.first), std::string(key.second), std::move(held)});
  return ports;
}

class RunPainter {
 public:
  RunPainter(const History& history, const TimedRun& timed, std::span<const Finding> findings)
      : history_(history),
        plan_(history.plan),
        acts_(history.acts),
        markings_(markings_in(history, findings)),
        spans_(acts_.size(), none<SpanId>) {
    for (const ActId act : acts_.ids()) presences_.add(presence_of(act));
    for (const ActMarking& marking : markings_) {
      for (const auto& mark : marking.marks) insist_on(mark.act);
      for (const auto& link : marking.links) insist_on(link.to);
    }
    columns_ = lay_out(history, timed, presences_, timeline_.times);
  }

  Timeline paint() && {
    for (const Rank rank : plan_.ranks.ids()) add_rank(rank);
    untangle_rows(timeline_);
    add_messages();
    add_memory();
    for (const ActMarking& marking : markings_) {
      Timeline::Marking& drawn = timeline_.markings.emplace_back();
      for (const auto [act, label] : marking.marks) drawn.marks.push_back({spans_[act], label});
      for (const auto& [from, to, words] : marking.links)
        drawn.links.push_back({spans_[from], spans_[to], words});
    }
    return std::move(timeline_);
  }

 private:
  // Under any model but its own, connecting waits for nothing.
  bool is_idle_connecting(ActId act) const {
    return history_.joins.model() != Model::first_use && plan_.connects(acts_[act].rank, acts_.task(act));
  }

  Presence presence_of(ActId act) const {
    const Task& task = acts_.task(act);
    if (is_idle_connecting(act)) return Presence::hidden;
    if (sort_of(task) == Sort::control)
      return task.role == Role::compute ? Presence::hidden : Presence::drawn;
    const ActId before{index(act) - 1};
    const bool continues = !plan_.repeats && plan_.steps == 1 && acts_[act].task != TaskId{0} &&
                           plan_.sites[task.site].label != none<NameId> && !task.is_call() &&
                           std::holds_alternative<Compute>(acts_.task(before).work) &&
                           acts_.task(before).site == task.site && acts_.task(before).lane == task.lane;
    return continues ? Presence::folded : Presence::drawn;
  }

  void insist_on(ActId act) {
    while (presences_[act] == Presence::folded) act = ActId{index(act) - 1};
    presences_[act] = Presence::marked;
  }

  Sort sort_of(const Task& task) const {
    if (task.is_call()) return Sort::call;
    if (plan_.function_if<Feed>(task) || plan_.function_if<Fetch>(task)) return Sort::io;
    const bool is_work = std::holds_alternative<Compute>(task.work) && task.role == Role::compute;
    return is_work ? Sort::kernel : Sort::control;
  }

  std::uint32_t microbatch_of(ActId act) const {
    const Task& task = acts_.task(act);
    if (task.acts > 1) return acts_[act].number % task.acts;
    const RankPlan& own = plan_.ranks[acts_[act].rank];
    std::uint32_t microbatch = Buffer::no_microbatch;
    for_each_access(own, task, [&](const Access& access) {
      microbatch = std::min(microbatch, own.buffers[access.buffer].microbatch);
    });
    return microbatch == Buffer::no_microbatch ? Timeline::no_number : microbatch;
  }

  std::string caption_of(ActId act) const { return bare_text_of(Describer(history_.prepared).name(act)); }

  // After the rank's lanes come a row for the calls that hold no lane, and one for other such tasks.
  void add_rank(Rank rank) {
    constexpr std::uint32_t most_unstarted_in_a_row = 2;
    const auto& lanes = plan_.ranks[rank].lanes;
    const std::size_t first_row = timeline_.rows.size();
    for (const Lane& lane : lanes) timeline_.rows.add({rank, row_name(plan_, lane)});
    for (const char* name : {"calls", "tasks"}) timeline_.rows.add({rank, name});
    std::vector<std::uint32_t> unstarted(lanes.size() + 2);
    acts_.in_lane_order(rank, [&](ActId act) {
      const Task& task = acts_.task(act);
      if (presences_[act] == Presence::hidden) return;
      if (presences_[act] == Presence::folded) return fold(act);
      const bool holds_lane = task.lane != none<LaneId> && !task.detached;
      const std::size_t row = holds_lane ? index(task.lane) : lanes.size() + (task.is_call() ? 0 : 1);
      const bool starts = history_.happened(start_of(act));
      if (!starts && presences_[act] != Presence::marked && unstarted[row] >= most_unstarted_in_a_row) return;
      Timeline::Span span = span_of(act, id_at<RowId>(first_row + row));
      if (!starts) {
        span.from = timeline_.end() + ++unstarted[row];
        span.to = span.from + 1;
        span.state = State::unstarted;
      }
      spans_[act] = timeline_.spans.add(std::move(span));
    });
  }

  Timeline::Span span_of(ActId act, RowId row) const {
    const Task& task = acts_.task(act);
    const bool finishes = history_.happened(finish_of(act));
    const bool is_collective = std::holds_alternative<Collective>(task.work);
    const Pairing& pairing = history_.pairing;
    return {.row = row,
            .from = columns_[start_of(act)],
            .to = finishes ? columns_[finish_of(act)] : timeline_.end() + 1,
            .name = caption_of(act),
            .place = plan_.place_of(task.site),
            .microbatch = microbatch_of(act),
            .step = plan_.steps > 1 ? acts_[act].number / task.acts : Timeline::no_number,
            .collective = is_collective ? index(pairing.meeting_of(*pairing.parties_of(act).begin()))
                                        : Timeline::no_number,
            .sort = sort_of(task),
            .state = finishes ? State::done : State::stuck};
  }

  void fold(ActId act) {
    spans_[act] = spans_[ActId{index(act) - 1}];
    if (history_.happened(finish_of(act))) timeline_.spans[spans_[act]].to = columns_[finish_of(act)];
  }

  void add_messages() {
    const Pairing& pairing = history_.pairing;
    for (const PartyId party : pairing.parties()) {
      const Message* message = pairing.message_of(party);
      const ActId receive = pairing.act_of(party);
      if (!message || message->direction != Direction::receive || !history_.happened(finish_of(receive)) ||
          is_idle_connecting(receive))
        continue;
      timeline_.messages.push_back({spans_[pairing.act_of(pairing.partner_of(party))], spans_[receive]});
    }
  }

  // The host read each level as it queued a task, and it is drawn where that task starts.
  std::vector<Timeline::Level> levels_read_on(Rank rank) const {
    std::vector<Timeline::Level> levels{{0, 0}};
    for (const auto [task, bytes] : plan_.recording->ranks[rank].memory) {
      const bool is_last = !plan_.ranks[rank].tasks.has(task);
      if (!is_last && !history_.happened(start_of(acts_.id(rank, task, 0)))) break;
      const std::uint32_t column = is_last ? timeline_.end() : columns_[start_of(acts_.id(rank, task, 0))];
      levels.push_back({std::max(levels.back().column, column), bytes});
    }
    return levels;
  }

  void add_memory() {
    Table<Rank, std::vector<Moment>> moments(plan_.ranks.size());
    for (const Moment moment : history_.run.order) moments[acts_[act_of(moment)].rank].push_back(moment);
    for (const Rank rank : moments.ids()) {
      if (plan_.recording && !plan_.recording->ranks[rank].memory.empty()) {
        timeline_.memory[rank] = levels_read_on(rank);
        continue;
      }
      Holdings holdings(plan_, rank);
      std::vector<Timeline::Level> levels{{0, holdings.held().bytes}};
      for (const Moment moment : moments[rank]) {
        holdings.apply({acts_[act_of(moment)].task, phase_of(moment)});
        if (holdings.held().bytes != levels.back().bytes)
          levels.push_back({std::max(levels.back().column, columns_[moment]), holdings.held().bytes});
      }
      if (levels.size() > 1 || levels[0].bytes > 0) timeline_.memory[rank] = std::move(levels);
    }
  }

  const History& history_;
  const Plan& plan_;
  const Acts& acts_;
  std::vector<ActMarking> markings_;
  Table<ActId, Presence> presences_;
  Table<Moment, std::uint32_t> columns_;
  Table<ActId, SpanId> spans_;
  Timeline timeline_;
};

}  // namespace

Timeline timeline_of(const Job& job, const PreparedPlan& prepared, const Joins& joins, const TimedRun& timed,
                     std::span<const Finding> findings) {
  const History history(prepared, joins, timed.run);
  Timeline timeline =
      RunPainter(history, timed, findings.first(std::min(findings.size(), most_markings))).paint();
  timeline.ranks = static_cast<std::uint32_t>(job.plan.ranks.size());
  timeline.unit = job.hardware && job.hardware->time_unit ? "s" : "";
  timeline.memory_limit = job.memory_limit;
  timeline.ports = ports_of(job.plan);
  if (timed.run.ending != Ending::finished)
    timeline.ending = timed.run.ending == Ending::stuck ? "nothing can move" : "the record stops";
  return timeline;
}

}  // namespace rehearse::detail
