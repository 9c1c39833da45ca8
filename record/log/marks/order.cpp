#include "record/log/marks/order.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "checker/order/happens_before.h"
#include "plan/causes/cause.h"
#include "sim/schedulers/depth_first.h"

namespace rehearse::detail::call_log::marks {
namespace {

Role level_of(const Entry& entry) { return entry.form == Form::fetch ? Role::feed : entry.role(); }

// One rank's marks of one step, by the level in which they must come.
using Levels = std::map<Role, std::vector<const Entry*>>;
using Steps = std::map<std::uint64_t, Levels>;

std::map<Rank, Steps> steps_by_rank(const Marks& marks) {
  std::map<Rank, Steps> ranks;
  for (const Entry& entry : marks.entries) {
    if (entry.is_of_a_step()) ranks[entry.rank][entry.number][level_of(entry)].push_back(&entry);
  }
  return ranks;
}

class OrderJudge {
 public:
  OrderJudge(const Plan& plan, const Limits& limits) : plan_(plan), limits_(limits) {}

  void add(const Steps& steps) {
    std::map<Role, const Entry*> usual_ticks;
    for (const auto& [step, levels] : steps) {
      for (const auto& [level, entries] : levels) {
        if (level != Role::feed) usual_ticks.try_emplace(level, entries[0]);
      }
    }
    for (const auto& [step, levels] : steps) {
      std::span<const Entry* const> above;
      for (const auto& [level, entries] : levels) {
        for (const Entry* earlier : std::exchange(above, entries)) {
          for (const Entry* later : entries) {
            // Within one host function, the log has their order.
            if (earlier->task != later->task || earlier > later) add_duty({later, earlier});
          }
        }
      }
      for (const auto& [level, tick] : usual_ticks) {
        const auto next = levels.lower_bound(level);
        if (next == levels.end()) {
          report_unfinished(*levels.rbegin()->second.back(), *tick);
        } else if (next->first != level) {
          report({next->second[0], tick, true});
        }
      }
    }
  }

  void add(const Pair& take) {
    take.earlier ? add_duty({&take.later, &*take.earlier}) : report({&take.later});
  }

  std::vector<Finding> finish() && {
    if (duties_.empty()) return std::move(found_);
    // Any other library only adds order.
    const PreparedPlan prepared(plan_);
    const Joins joins(prepared.pairing, Model::buffered);
    DepthFirstScheduler scheduler;
    const Run run = simulate(prepared, joins, scheduler);
    const History history(prepared, joins, run);
    HappensBefore order(history);
    std::map<Rank, std::vector<Question>> questions;
    for (std::uint32_t i = 0; i < duties_.size(); ++i) {
      const Rank rank = duties_[i].later->rank;
      const ActId later = prepared.acts.id(rank, duties_[i].later->task, 0);
      if (history.happened(start_of(later)))
        questions[rank].push_back({prepared.acts.id(rank, duties_[i].earlier->task, 0), later, i});
    }
    for (const auto& [rank, own] : questions) {
      order.ask(
          own, [&](const Question& question) { return !told_.contains(key_of(duties_[question.subject])); },
          [&](const Question& question) { report(duties_[question.subject]); });
    }
    return std::move(found_);
  }

 private:
  struct Duty {
    const Entry* later;
    const Entry* earlier = nullptr;  // Null for a pop that has no push.
    bool is_missing = false;         // As in `causes::EarlyMark`.
  };
  using Key = std::tuple<Rank, SiteId, SiteId>;

  void add_duty(const Duty& duty) {
    if (duties_.size() >= limits_.tasks.most)
      throw InputError(limits_.tasks.refusal("the number of pairs of marks that must be in order"));
    duties_.push_back(duty);
  }

  static Key key_of(const Duty& duty) {
    return {duty.later->rank, duty.later->site, duty.earlier ? duty.earlier->site : none<SiteId>};
  }

  void report(const Duty& duty) {
    const Entry& later = *duty.later;
    if (!later.is_trusted_in(plan_) || !told_.insert(key_of(duty)).second) return;
    found_.push_back(
        {.kind = Kind::tick_order, .cause = cause_of(duty), .ranks = {later.rank}, .culprits = {later.rank}});
  }

  // A rank that was stopped might yet have come to the tick.
  void report_unfinished(const Entry& last, const Entry& tick) {
    constexpr std::array<std::string_view, 6> nouns{"launch", "source tick", "", "", "sink tick", "finish"};
    const RankPlan& rank = plan_.ranks[last.rank];
    if (rank.extent != Extent::whole || rank.first_after_gap != none<TaskId> ||
        !unfinished_.insert(last.rank).second)
      return;
    const std::string_view noun = nouns.at(index(tick.form));
    Explanation text{
        .message = fmt::format("rank {} ends although its step {} has had no {}", index(last.rank),
                               last.number, noun),
        .labels = {{last.place_in(plan_), "the step comes no further than this"},
                   {tick.place_in(plan_), fmt::format("only other steps reach this {}", noun)}},
        .help = "wait for every step that was launched, and mark each kind of tick in all steps or in none"};
    found_.push_back({.kind = Kind::tick_order,
                      .cause = because(causes::Stated{std::move(text)}),
                      .ranks = {last.rank},
                      .culprits = {last.rank}});
  }

  std::shared_ptr<const Cause> cause_of(const Duty& duty) const {
    const Entry& later = *duty.later;
    const auto told = [&](const Entry& entry) {
      return causes::StepMark{entry.role(), entry.name, entry.place_in(plan_)};
    };
    if (later.is_of_a_step())
      return because(
          causes::EarlyMark{later.rank, later.number, told(later), told(*duty.earlier), duty.is_missing});
    causes::EarlyPop pop{later.rank, later.name, later.number, later.place_in(plan_)};
    if (duty.earlier) pop.push = duty.earlier->place_in(plan_);
    return because(std::move(pop));
  }

  const Plan& plan_;
  const Limits& limits_;
  std::vector<Duty> duties_;
  std::set<Key> told_;
  std::set<Rank> unfinished_;
  std::vector<Finding> found_;
};

}  // namespace

bool has_duties(const Marks& marks) {
  for (const auto& [rank, steps] : steps_by_rank(marks)) {
    if (std::ranges::any_of(steps, [](const auto& step) { return step.second.size() > 1; })) return true;
  }
  return !marks.takes.empty();
}

std::vector<Finding> find_order_faults(const Marks& marks, const Plan& plan, const Limits& limits) {
  OrderJudge judge(plan, limits);
  for (const auto& [rank, steps] : steps_by_rank(marks)) judge.add(steps);
  for (const Pair& take : marks.takes) judge.add(take);
  std::vector<Finding> findings = std::move(judge).finish();

  std::set<std::pair<Rank, std::string_view>> told;
  for (const auto& [later, earlier] : marks.overlaps) {
    if (!later.is_trusted_in(plan) || !told.emplace(later.rank, later.name).second) continue;
    const causes::OverlappingFirings cause{later.rank, later.name, later.place_in(plan),
                                           earlier.value().place_in(plan)};
    findings.push_back(
        {.kind = Kind::race, .cause = because(cause), .ranks = {later.rank}, .culprits = {later.rank}});
  }
  return findings;
}

}  // namespace rehearse::detail::call_log::marks
