#include "checker/properties/race.h"

#include <algorithm>
#include <boost/icl/interval_set.hpp>
#include <map>

#include "base/error.h"
#include "base/parallel.h"
#include "checker/order/conflicts.h"
#include "checker/order/happens_before.h"
#include "checker/order/repeated_faults.h"
#include "checker/properties/one_lane.h"
#include "checker/properties/race_cause.h"
#include "plan/causes/cause.h"
#include "plan/recording.h"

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

Evidence evidence_of(const History& history, const Conflict& conflict) {
  const Touch& earlier = conflict.earlier;
  const Touch& later = conflict.later;
  const Rank rank = history.acts[later.act].rank;
  ENSURE(history.acts[earlier.act].rank == rank &&
         (earlier.access.use != Use::read || later.access.use != Use::read));
  const Finding finding{
      .kind = Kind::race, .cause = because(race_of(history, conflict)), .ranks = {rank}, .culprits = {rank}};
  if (earlier.act == later.act || earlier.access.use == Use::free) return {finding};
  // An act that holds a lane that others share would hold them up, so its start is put off instead.
  const bool takes_turns =
      history.acts.task(earlier.act).lane != none<LaneId> && !history.ordered_lane_of(earlier.act);
  return {finding, takes_turns ? start_of(earlier.act) : finish_of(earlier.act)};
}

// Of an access to an allocation, whose size does not matter.
ByteRange range_of(const RankPlan& own, const Access& access) {
  constexpr std::uint64_t any_size = std::uint64_t{1} << 60U;
  return access.range == none<RangeId> ? ByteRange{.allocation = access.buffer, .length = any_size}
                                       : own.ranges[access.range];
}

// For a conflict of hulls: the same with two ranges that do share a byte, if the acts have such.
std::optional<Conflict> exact_form_of(const History& history, const Conflict& conflict) {
  const RankPlan& own = history.plan.ranks[history.acts[conflict.later.act].rank];
  const ByteRange later = range_of(own, conflict.later.access);
  const Access& like = conflict.earlier.access;
  std::optional<Conflict> exact;
  for_each_access(own, history.acts.task(conflict.earlier.act), [&](const Access& access) {
    const bool is_itself = conflict.earlier.act == conflict.later.act &&
                           access.range == conflict.later.access.range && like.range != access.range;
    if (!exact && !is_itself && access.use == like.use && access.site == like.site &&
        overlap(range_of(own, access), later))
      exact = Conflict{{conflict.earlier.act, access}, conflict.later};
  });
  return exact;
}

// What stands between one rank and the proof that it has no race.
struct Doubts {
  std::vector<Conflict> certain;
  std::vector<Conflict> conflicts;
  std::vector<Question> questions;  // One for each of `conflicts`.
};

// Only a report needs `conflicts`, which take most of the memory.
[[gnu::flatten]] Doubts doubts_about(const History& history, const HappensBefore& order, Rank rank,
                                     const AccessSweep& sweep, bool is_for_report) {
  Doubts doubts;
  const bool has_gap = history.plan.ranks[rank].first_after_gap != none<TaskId>;
  std::vector<ActId> trusted;
  if (has_gap)
    std::ranges::copy_if(sweep.acts, std::back_inserter(trusted),
                         [&](ActId act) { return history.is_trusted(act); });
  const AccessSweep own_sweep{has_gap ? trusted : sweep.acts, sweep.takes_hulls, sweep.includes};
  for_each_conflict(history, rank, own_sweep, [&](const Conflict& conflict) {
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

// A recording has thousands of views of one allocation, with all kinds of strides, so it is swept by hulls
// first. That goes in the order of the program, in which the two ends of a race are the ones that the user
// would name.
Doubts first_doubts_about(const History& history, const HappensBefore& order, Rank rank, bool is_for_report) {
  if (!history.plan.recording || history.plan.ranks[rank].ranges.empty())
    return doubts_about(history, order, rank, {history.started_on(rank)}, is_for_report);
  std::vector<ActId> acts;
  for (const ActId act : history.acts.of(rank)) {
    if (history.happened(start_of(act))) acts.push_back(act);
  }
  Doubts doubts = doubts_about(history, order, rank, {acts, true}, is_for_report);
  // Where only the hulls of one kernel's operands meet, it is the last to touch those bytes all the same.
  std::erase_if(doubts.certain, [&](const Conflict& conflict) {
    return conflict.earlier.act == conflict.later.act && !history.acts.task(conflict.later.act).is_call() &&
           !exact_form_of(history, conflict);
  });
  return doubts;
}

class RaceFinder {
 public:
  RaceFinder(const History& history, Taint& taint)
      : history_(history), taint_(taint), order_(history), repeats_(history, order_) {}

  void search(Rank rank) {
    reported_.clear();
    const Doubts doubts = first_doubts_about(history_, order_, rank, true);
    if (!history_.plan.recording || history_.plan.ranks[rank].ranges.empty()) return settle(doubts);
    unclear_.clear();
    settle(sharpened(rank, doubts));
    if (!reported_.empty() || unclear_.empty()) return;
    const auto is_unclear = [&](const ByteRange& range) {
      const auto zones = unclear_.find(range.allocation);
      return zones != unclear_.end() && intersects(zones->second, Zone(range.offset, range.end()));
    };
    settle(doubts_about(history_, order_, rank, {history_.started_on(rank), false, is_unclear}, true));
  }

  std::vector<Evidence> found() && {
    repeats_.settle(found_);
    return std::move(found_);
  }

 private:
  using Zone = boost::icl::right_open_interval<std::uint64_t>;

  void settle(const Doubts& doubts) {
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

  // Keeps the conflicts of hulls that are real, and turns them as the run has them. One that is dropped or
  // turned may have hidden another, so its bytes are unclear.
  Doubts sharpened(Rank rank, const Doubts& rough) {
    const auto sharpen = [&](const Conflict& conflict, bool follows_the_run) {
      std::optional<Conflict> exact = exact_form_of(history_, conflict);
      const bool is_turned = follows_the_run && history_.position(start_of(conflict.later.act)) <
                                                    history_.position(start_of(conflict.earlier.act));
      if (exact && is_turned) std::swap(exact->earlier, exact->later);
      if (exact && !is_turned) return exact;
      const ByteRange later = range_of(history_.plan.ranks[rank], conflict.later.access);
      unclear_[later.allocation].add(Zone(later.offset, later.end()));
      return exact;
    };
    Doubts doubts;
    for (const Conflict& conflict : rough.certain) {
      if (const std::optional<Conflict> exact = sharpen(conflict, false)) doubts.certain.push_back(*exact);
    }
    for (const Question& question : order_.left_open_by_own_edges(rough.questions)) {
      const std::optional<Conflict> exact = sharpen(rough.conflicts[question.subject], true);
      if (!exact) continue;
      doubts.questions.push_back(
          {exact->earlier.act, exact->later.act, static_cast<std::uint32_t>(doubts.conflicts.size())});
      doubts.conflicts.push_back(*exact);
    }
    return doubts;
  }

  // A recording has a site for each stack, and many of those are one line to the user.
  std::pair<SiteId, SiteId> sites_of(const Conflict& conflict) {
    const auto first_alike = [&](SiteId site) {
      return history_.plan.recording
                 ? sites_by_line_.try_emplace(line_of(history_.plan, site), site).first->second
                 : site;
    };
    const SiteId earlier = first_alike(conflict.earlier.access.site);
    const SiteId later = first_alike(conflict.later.access.site);
    return std::minmax(earlier, later);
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
    unclear_.clear();  // The rank most likely has this race, so it needs no closer look for another.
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
  std::map<SiteLine, SiteId> sites_by_line_;
  std::map<BufferId, boost::icl::interval_set<std::uint64_t, std::less, Zone>> unclear_;  // By allocation.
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
      if (do_lanes_rule_races_out(history.prepared, rank)) continue;
      const Doubts doubts = first_doubts_about(history, order, rank, false);
      if (!doubts.certain.empty() || !order.left_open_by_own_edges(doubts.questions).empty())
        suspects.push_back(rank);
    }
    return suspects;
  });
}

bool orders_its_own_accesses(const History& history, Rank rank) {
  HappensBefore order(history);
  std::vector<Question> questions;
  for_each_conflict(history, rank, {history.started_on(rank)}, [&](const Conflict& conflict) {
    const Question question{conflict.earlier.act, conflict.later.act};
    if (question.earlier != question.later && !order.is_plain(question)) questions.push_back(question);
  });
  return order.left_open_by_own_edges(questions).empty();
}

}  // namespace rehearse::detail
