#include "checker/properties/race_cause.h"

#include <algorithm>

#include "checker/describer.h"
#include "plan/recording.h"

namespace rehearse::detail {
namespace {

causes::Race::Remedy remedy_for(const History& history, const Conflict& conflict) {
  using Remedy = causes::Race::Remedy;
  const Task& earlier = history.acts.task(conflict.earlier.act);
  const Task& later = history.acts.task(conflict.later.act);
  const RankPlan& plan = history.plan.ranks[history.acts[conflict.later.act].rank];
  if (Describer(history.prepared).is_labelled(later.site) || later.lane == none<LaneId> ||
      earlier.lane == none<LaneId>)
    return Remedy::unknown;
  if (conflict.earlier.act == conflict.later.act) return Remedy::own_buffers;
  if (conflict.earlier.access.use == Use::free || conflict.later.access.use == Use::free)
    return Remedy::free_later;
  const bool host_is_involved =
      plan.lanes[earlier.lane].kind == LaneKind::host || plan.lanes[later.lane].kind == LaneKind::host;
  if (host_is_involved && std::ranges::any_of(history.plan.groups, has_streams, &Group::backend))
    return Remedy::hold_host;
  return earlier.is_call() || later.is_call() ? Remedy::wait_for_call : Remedy::wait_for_event;
}

causes::Race::Access access_of(const History& history, const Touch& touch) {
  using Told = causes::Race::Use;
  const Describer describe(history.prepared);
  const Use use = touch.access.use;
  return {describe.mention(touch.act), history.plan.place_of(touch.access.site),
          use == Use::read   ? Told::read
          : use == Use::free ? Told::free
                             : Told::write,
          describe.lane(touch.act)};
}

// The view through which the act touches the memory, if the program has a name for it.
BufferId named_view_of(const History& history, const Touch& touch) {
  const RankPlan& own = history.plan.ranks[history.acts[touch.act].rank];
  BufferId named = none<BufferId>;
  for_each_operand(own, history.acts.task(touch.act), [&](const Access& operand) {
    const Buffer& view = own.buffers[operand.buffer];
    const bool is_touched = index(touch.access.range) - view.ranges.first < view.ranges.count;
    if (is_touched && history.plan.sites[view.site].variable != none<NameId>) named = operand.buffer;
  });
  return named;
}

// A program may know the memory only through a view, and have a name for that alone.
BufferId named_buffer_of(const History& history, const Conflict& conflict) {
  for (const Touch& touch : {conflict.later, conflict.earlier}) {
    if (const BufferId view = named_view_of(history, touch); view != none<BufferId>) return view;
  }
  return conflict.later.access.buffer;
}

// Tells a race as the recorded program knows it: by its tensors, its streams and the order of its lines.
class RecordedRace {
 public:
  RecordedRace(const History& history, const Conflict& conflict)
      : history_(history),
        describe_(history.prepared),
        rank_(history.acts[conflict.later.act].rank),
        own_(history.plan.ranks[rank_]),
        recorded_(history.plan.recording->ranks[rank_]),
        first_(conflict.earlier.act <= conflict.later.act ? conflict.earlier : conflict.later),
        second_(conflict.earlier.act <= conflict.later.act ? conflict.later : conflict.earlier) {}

  causes::Race cause() const {
    causes::Race race{access_at(first_), access_at(second_)};
    const bool is_reused = tenancy_at(first_) != tenancy_at(second_);
    const bool first_names_it = !is_reused && named_view_of(history_, second_) == none<BufferId>;
    race.buffer = tensor_at(first_names_it ? first_ : second_);
    if (is_reused) race.former = tensor_at(first_);
    race.remedy = remedy(is_reused);
    return race;
  }

 private:
  using Remedy = causes::Race::Remedy;

  const RankRecording::Tenancy* tenancy_at(const Touch& touch) const {
    const auto begin = [&](const Touch& one) {
      return one.access.range == none<RangeId> ? 0 : own_.ranges[one.access.range].offset;
    };
    return recorded_.tenancy_at(history_.acts[touch.act].task, touch.access.buffer,
                                std::max(begin(first_), begin(second_)));
  }

  BufferName tensor_at(const Touch& touch) const {
    if (const BufferId view = named_view_of(history_, touch); view != none<BufferId>)
      return describe_.buffer(rank_, view);
    const RankRecording::Tenancy* tenancy = tenancy_at(touch);
    const Place made =
        history_.plan.place_of(tenancy ? tenancy->site : own_.buffers[touch.access.buffer].site);
    return {.form = made.stack.table ? BufferName::Form::tensor_by_place : BufferName::Form::some_tensor,
            .place = made};
  }

  bool is_librarys(LaneId stream) const { return std::ranges::count(recorded_.library_streams, stream) > 0; }

  // That of a call is the stream that it was given to, if the program chose one.
  LaneId lane_at(const Touch& touch) const {
    const LaneId stream = recorded_.stream_of_call(history_.acts[touch.act].task);
    return stream == none<LaneId> || is_librarys(stream) ? history_.acts.task(touch.act).lane : stream;
  }

  causes::Race::Access access_at(const Touch& touch) const {
    causes::Race::Access access = access_of(history_, touch);
    access.lane = describe_.lane(rank_, lane_at(touch));
    return access;
  }

  Remedy remedy(bool is_reused) const {
    if (first_.act == second_.act) return Remedy::own_buffers;
    if (first_.access.use == Use::free || second_.access.use == Use::free) return Remedy::free_later;
    const Task& first = history_.acts.task(first_.act);
    const auto is_host = [&](const Touch& touch) { return describe_.lane(touch.act).kind == LaneKind::host; };
    if (first.detached) return Remedy::wait_for_call;
    if (is_host(first_)) return Remedy::order_threads;
    if (is_host(second_)) return Remedy::hold_host;
    if (is_reused) return Remedy::keep_memory;
    const LaneId stream =
        first.is_call() ? recorded_.stream_of_call(history_.acts[first_.act].task) : first.lane;
    // Had a call on the default stream blocked, only what runs on another stream could race with it.
    const bool is_asynchronous = stream == none<LaneId> ? !is_on_a_side_stream(second_) : is_librarys(stream);
    return is_asynchronous ? Remedy::wait_for_call : Remedy::wait_for_event;
  }

  bool is_on_a_side_stream(const Touch& touch) const {
    const LaneName lane = describe_.lane(rank_, lane_at(touch));
    return lane.kind == LaneKind::stream && lane.name != "main";
  }

  const History& history_;
  Describer describe_;
  Rank rank_;
  const RankPlan& own_;
  const RankRecording& recorded_;
  Touch first_;
  Touch second_;
};

}  // namespace

causes::Race race_of(const History& history, const Conflict& conflict) {
  if (history.plan.recording) return RecordedRace(history, conflict).cause();
  return {access_of(history, conflict.earlier), access_of(history, conflict.later),
          Describer(history.prepared)
              .buffer(history.acts[conflict.later.act].rank, named_buffer_of(history, conflict)),
          remedy_for(history, conflict)};
}

}  // namespace rehearse::detail
