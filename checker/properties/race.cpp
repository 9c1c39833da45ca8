#include "checker/properties/race.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"
#include "checker/order/conflicts.h"
#include "checker/order/happens_before.h"
#include "checker/words.h"

namespace rehearse::detail {
namespace {

// Kernels and most collectives may work in place. A batch's messages, and an all-to-all's, move at once.
bool may_work_in_place(const History& history, const Task& task) {
  const auto* collective = std::get_if<Collective>(&task.work);
  if (!collective) return !task.is_call();
  return collective->pattern != Pattern::all_to_all ||
         history.plan.group_of(collective->channel).members.size() == 1;
}

std::string_view verb_of(Use use) { return use == Use::read ? "read" : use == Use::write ? "write" : "free"; }

std::string help_for(const History& history, const Conflict& conflict) {
  const Task& earlier = history.acts.task(conflict.earlier.act);
  const Task& later = history.acts.task(conflict.later.act);
  const RankPlan& plan = history.plan.ranks[history.acts[conflict.later.act].rank];
  if (Words(history.prepared).is_labelled(later.site) || later.lane == none<LaneId> ||
      earlier.lane == none<LaneId>)
    return {};
  if (conflict.earlier.act == conflict.later.act) return "give each its own buffer";
  if (conflict.earlier.access.use == Use::free || conflict.later.access.use == Use::free) {
    return "free the buffer only after its last use, with a `wait` for each call and a `record_stream` for "
           "each "
           "other stream that uses it";
  }
  const bool host_is_involved =
      plan.lanes[earlier.lane].kind == LaneKind::host || plan.lanes[later.lane].kind == LaneKind::host;
  if (host_is_involved && std::ranges::any_of(history.plan.groups, has_streams, &Group::backend)) {
    return "hold the host with `synchronize`, since `wait` holds only a stream";
  }
  if (earlier.is_call() || later.is_call()) return "`wait` for the call before the buffer is used again";
  return "take a `record()` after the first kernel, and `wait` for it on the other stream";
}

Evidence explain(const History& history, const Conflict& conflict) {
  const Words words(history.prepared);
  const auto& [earlier, later] = conflict;
  const Rank rank = history.acts[later.act].rank;
  const std::string buffer = words.buffer(rank, later.access.buffer);
  const std::string_view first_verb = verb_of(earlier.access.use);
  const std::string_view second_verb = verb_of(later.access.use);
  Finding finding{
      .kind = Kind::race,
      .labels = {words.label(later.act, later.access.site, fmt::format("{}s {}", second_verb, buffer)),
                 words.label(earlier.act, earlier.access.site, fmt::format("{}s {}", first_verb, buffer))},
      .help = help_for(history, conflict),
      .ranks = {rank},
      .culprits = {rank}};
  if (earlier.act == later.act) {
    finding.message = fmt::format("{} can {} and {} {} at the same time", words.mention(later.act),
                                  first_verb, second_verb, buffer);
    finding.reasons = {"the messages of one call move together, in no order"};
    return {finding};
  }
  if (earlier.access.use == Use::free) {
    finding.message =
        fmt::format("{} can {} {} after it is freed", words.mention(later.act), second_verb, buffer);
    finding.reasons = {
        fmt::format("from {} on, anything may overwrite that memory", words.mention(earlier.act))};
    return {finding};
  }
  finding.message = fmt::format("{} can {} {} while {} still {}s it", words.mention(later.act), second_verb,
                                buffer, words.mention(earlier.act), first_verb);
  finding.reasons = {fmt::format("{} runs {}", words.mention(earlier.act), words.lane(earlier.act)),
                     fmt::format("{} runs {}, and nothing makes it wait for the other to finish",
                                 words.mention(later.act), words.lane(later.act))};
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

[[gnu::flatten]] Doubts doubts_about(const History& history, const HappensBefore& order, Rank rank) {
  Doubts doubts;
  for_each_conflict(history, rank, [&](const Conflict& conflict) {
    const Question question{conflict.earlier.act, conflict.later.act,
                            static_cast<std::uint32_t>(doubts.conflicts.size())};
    const bool is_one_act = question.earlier == question.later;
    if (is_one_act && may_work_in_place(history, history.acts.task(question.later))) return;
    const bool is_certain = is_one_act || conflict.earlier.access.use == Use::free;
    if (!is_certain && order.is_plain(question)) return;
    if (history.plan.type_of(rank, conflict.later.access.buffer).count() == 0) return;
    (is_certain ? doubts.certain : doubts.conflicts).push_back(conflict);
    if (!is_certain) doubts.questions.push_back(question);
  });
  return doubts;
}

class RaceFinder {
 public:
  RaceFinder(const History& history, Taint& taint) : history_(history), taint_(taint), order_(history) {}

  void search(Rank rank) {
    reported_.clear();
    const Doubts doubts = doubts_about(history_, order_, rank);
    for (const Conflict& conflict : doubts.certain) {
      if (matters(conflict)) report(conflict);
    }
    order_.ask(
        doubts.questions,
        [&](const Question& question) { return matters(doubts.conflicts[question.subject]); },
        [&](const Question& question) { report(doubts.conflicts[question.subject]); });
  }

  std::vector<Evidence> found() && { return std::move(found_); }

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

  void report(const Conflict& conflict) {
    mark_tainted(conflict);
    reported_.insert(sites_of(conflict));
    found_.push_back(explain(history_, conflict));
  }

  const History& history_;
  Taint& taint_;
  HappensBefore order_;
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
      const Doubts doubts = doubts_about(history, order, rank);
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
