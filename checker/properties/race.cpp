#include "checker/properties/race.h"

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "checker/describer.h"
#include "checker/order/conflicts.h"
#include "checker/order/happens_before.h"
#include "checker/order/repeated_faults.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

// Whether `part` is just where this member's share lies in `whole`, which is the one overlap that NCCL and
// MPI allow. PyTorch copies a list of tensors, and gloo every input, so those may overlap in any way.
bool is_own_share(const Plan& plan, Rank rank, const Collective& collective, BufferId part, BufferId whole) {
  const std::vector<ByteRange> all = ranges_in(plan, rank, whole);
  const Group& group = plan.group_of(collective.channel);
  const bool is_list = all.size() > 1 || all[0].count > 1;
  if (group.backend == Backend::gloo || (is_list && has_streams(group.backend))) return true;
  const std::uint64_t bytes = plan.type_of(rank, part).bytes();
  std::vector<ByteRange> share;
  append_part(share, all, {.offset = group.members.position_of(rank) * bytes, .length = bytes});
  return share == ranges_in(plan, rank, part);
}

// For two accesses of one act. A kernel reads before it writes, and most collectives have a form that works
// in place. A batch's messages, and an all-to-all's, move at once. Nothing may write a byte twice.
bool works_in_place(const History& history, const Conflict& conflict) {
  if (conflict.earlier.access.use != Use::read) return false;
  const Task& task = history.acts.task(conflict.later.act);
  const auto* collective = std::get_if<Collective>(&task.work);
  if (!collective) return !task.is_call();
  const Plan& plan = history.plan;
  const Rank rank = history.acts[conflict.later.act].rank;
  const BufferId input = collective->input;
  const BufferId output = collective->output;
  if (collective->pattern == Pattern::all_to_all && plan.group_of(collective->channel).members.size() > 1)
    return false;
  if (input == output) return true;
  const std::uint64_t given = plan.type_of(rank, input).bytes();
  const std::uint64_t taken = plan.type_of(rank, output).bytes();
  if (given == taken) return ranges_in(plan, rank, input) == ranges_in(plan, rank, output);
  return given < taken ? is_own_share(plan, rank, *collective, input, output)
                       : is_own_share(plan, rank, *collective, output, input);
}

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

// A program may know the memory only through a view, and have a name for that alone.
BufferId named_buffer_of(const History& history, const Conflict& conflict) {
  const RankPlan& own = history.plan.ranks[history.acts[conflict.later.act].rank];
  BufferId named = conflict.later.access.buffer;
  for (const Touch& touch : {conflict.earlier, conflict.later}) {
    for_each_operand(own, history.acts.task(touch.act), [&](const Access& operand) {
      const Buffer& view = own.buffers[operand.buffer];
      const bool is_touched = index(touch.access.range) - view.ranges.first < view.ranges.count;
      if (is_touched && history.plan.sites[view.site].variable != none<NameId>) named = operand.buffer;
    });
  }
  return named;
}

Evidence evidence_of(const History& history, const Conflict& conflict) {
  const Touch& earlier = conflict.earlier;
  const Touch& later = conflict.later;
  const Rank rank = history.acts[later.act].rank;
  ENSURE(history.acts[earlier.act].rank == rank &&
         (earlier.access.use != Use::read || later.access.use != Use::read));
  const Finding finding{.kind = Kind::race,
                        .cause = because(causes::Race{
                            access_of(history, earlier), access_of(history, later),
                            Describer(history.prepared).buffer(rank, named_buffer_of(history, conflict)),
                            remedy_for(history, conflict)}),
                        .ranks = {rank},
                        .culprits = {rank}};
  if (earlier.act == later.act || earlier.access.use == Use::free) return {finding};
  // An act that holds a lane that others share would hold them up, so its start is put off instead.
  const bool takes_turns =
      history.acts.task(earlier.act).lane != none<LaneId> && !history.ordered_lane_of(earlier.act);
  return {finding, takes_turns ? start_of(earlier.act) : finish_of(earlier.act)};
}

// What stands between one rank and the proof that it has no race.
struct Doubts {
  std::vector<Conflict> certain;
  std::vector<Conflict> conflicts;
  std::vector<Question> questions;  // One for each of `conflicts`.
};

// Only a report needs `conflicts`, which take most of the memory.
[[gnu::flatten]] Doubts doubts_about(const History& history, const HappensBefore& order, Rank rank,
                                     bool is_for_report) {
  Doubts doubts;
  for_each_conflict(history, rank, [&](const Conflict& conflict) {
    const Question question{conflict.earlier.act, conflict.later.act,
                            static_cast<std::uint32_t>(doubts.conflicts.size())};
    const bool is_one_act = question.earlier == question.later;
    if (is_one_act && works_in_place(history, conflict)) return;
    const bool is_certain = is_one_act || conflict.earlier.access.use == Use::free;
    if (!is_certain && order.is_plain(question)) return;
    if (history.plan.type_of(rank, conflict.later.access.buffer).count() == 0) return;
    if (is_certain) return doubts.certain.push_back(conflict);
    doubts.questions.push_back(question);
    if (is_for_report) doubts.conflicts.push_back(conflict);
  });
  return doubts;
}

class RaceFinder {
 public:
  RaceFinder(const History& history, Taint& taint)
      : history_(history), taint_(taint), order_(history), repeats_(history, order_) {}

  void search(Rank rank) {
    reported_.clear();
    const Doubts doubts = doubts_about(history_, order_, rank, true);
    for (const Conflict& conflict : doubts.certain) {
      if (matters(conflict)) report(conflict);
    }
    order_.ask(
        doubts.questions,
        [&](const Question& question) {
          return needs_a_search(doubts.conflicts[question.subject], question);
        },
        [&](const Question& question) { report(doubts.conflicts[question.subject]); });
  }

  std::vector<Evidence> found() && {
    repeats_.settle(found_);
    return std::move(found_);
  }

 private:
  static std::pair<SiteId, SiteId> sites_of(const Conflict& conflict) {
    return std::minmax(conflict.earlier.access.site, conflict.later.access.site);
  }

  void mark_tainted(const Conflict& conflict) {
    taint_.buffers.insert({history_.acts[conflict.later.act].rank, conflict.later.access.buffer});
  }

  // Two lines that race once are not searched again: their other buffers are taken to be tainted too.
  bool matters(const Conflict& conflict) {
    if (!reported_.contains(sites_of(conflict))) return true;
    mark_tainted(conflict);
    return false;
  }

  bool needs_a_search(const Conflict& conflict, const Question& question) {
    if (!matters(conflict)) return false;
    if (!repeats_.takes_over(conflict.earlier.access.site, conflict.later.access.site, question)) return true;
    mark_tainted(conflict);
    return false;
  }

  void report(const Conflict& conflict) {
    mark_tainted(conflict);
    reported_.insert(sites_of(conflict));
    repeats_.note(conflict.earlier.access.site, conflict.later.access.site, found_.size());
    found_.push_back(evidence_of(history_, conflict));
  }

  const History& history_;
  Taint& taint_;
  HappensBefore order_;
  RepeatedFaults repeats_;
  std::set<std::pair<SiteId, SiteId>> reported_;
  std::vector<Evidence> found_;
};

}  // namespace

std::vector<Evidence> find_races(const History& history, std::span<const Rank> suspects, Taint& taint) {
  RaceFinder finder(history, taint);
  for (const Rank rank : suspects) finder.search(rank);
  return std::move(finder).found();
}

std::vector<Rank> ranks_that_may_race(const History& history) {
  return collect_in_stretches(history.plan.ranks.ids(), history.acts.size(), [&](IdRange<Rank> ranks) {
    HappensBefore order(history);
    std::vector<Rank> suspects;
    for (const Rank rank : ranks) {
      const Doubts doubts = doubts_about(history, order, rank, false);
      if (!doubts.certain.empty() || !order.left_open_by_own_edges(doubts.questions).empty())
        suspects.push_back(rank);
    }
    return suspects;
  });
}

bool orders_its_own_accesses(const History& history, Rank rank) {
  HappensBefore order(history);
  std::vector<Question> questions;
  for_each_conflict(history, rank, [&](const Conflict& conflict) {
    const Question question{conflict.earlier.act, conflict.later.act};
    if (question.earlier != question.later && !order.is_plain(question)) questions.push_back(question);
  });
  return order.left_open_by_own_edges(questions).empty();
}

}  // namespace rehearse::detail
