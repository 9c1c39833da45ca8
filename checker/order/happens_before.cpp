#include "checker/order/happens_before.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "checker/order/lane_clocks.h"
#include "checker/search/turn_search.h"

namespace rehearse::detail {
namespace {

constexpr std::uint64_t no_chain = ~std::uint64_t{0};

}  // namespace

[[gnu::flatten]] bool HappensBefore::is_plain(const Question& question) const {
  if (history_.position(finish_of(question.earlier)) > history_.position(start_of(question.later)))
    return false;
  const Task& earlier = history_.acts.task(question.earlier);
  const Task& later = history_.acts.task(question.later);
  return &earlier == &later ||
         (earlier.lane == later.lane && !earlier.detached && history_.ordered_lane_of(question.later));
}

void HappensBefore::ask(std::span<const Question> questions,
                        const std::function<bool(const Question&)>& matters,
                        const std::function<void(const Question&)>& unordered) {
  const std::vector<Question> open = left_open_by_own_edges(questions);
  if (open.empty()) return;
  has_left_own_edges_ = true;
  make_marks_for(history_.acts.ids());
  join_marks_.items.resize(history_.joins.ids().size());
  chain_ = no_chain;
  for (const Question& question : open) {
    if (!matters(question)) continue;
    const std::uint64_t reached_before = reached_;
    const bool is_ordered = precedes(question, Reach::all_ranks);
    work_across_ranks_ += reached_ - reached_before;
    if (!is_ordered && !is_kept_apart_by_turns(question)) unordered(question);
  }
}

// What is left of the run without the earlier acts' finishes, and without all that waits for those, is itself
// an order that the rules allow.
std::vector<bool> HappensBefore::surely_unordered(std::span<const Question> questions) {
  std::vector<bool> answers(questions.size());
  if (turns_can_block()) return answers;
  const Joins& joins = history_.joins;
  Table<Moment, bool> is_held(2 * history_.acts.size());
  Table<JoinId, bool> stays_closed(joins.ids().size());
  for (const Question& question : questions) is_held[finish_of(question.earlier)] = true;
  for (const Moment moment : history_.run.order) {
    bool held = is_held[moment];
    history_.for_each_lasting_cause(moment, [&](Moment cause) { held = held || is_held[cause]; });
    for (const PartyId party : history_.pairing.parties_of(act_of(moment))) {
      const JoinId join = joins.join_of(party);
      if (phase_of(moment) == Phase::finish) {
        held = held || (joins.waits(party) && stays_closed[join]);
      } else if (held && joins.is_awaited(party)) {
        stays_closed[join] = true;
      }
    }
    is_held[moment] = held;
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    ENSURE(history_.happened(start_of(questions[i].later)));
    answers[i] = !is_held[start_of(questions[i].later)];
  }
  return answers;
}

[[gnu::flatten]] std::vector<Question> HappensBefore::left_open_by_own_edges(
    std::span<const Question> questions) {
  if (questions.empty()) return {};
  const Rank rank = history_.acts[questions[0].later].rank;
  make_marks_for(history_.acts.of(rank));
  // One pass over the rank is worth it only for many questions.
  constexpr std::size_t acts_for_a_question = 16;
  std::optional<LaneClocks> clocks;
  if (history_.plan.ranks[rank].lanes.size() <= LaneClocks::most_lanes &&
      acts_for_a_question * questions.size() >= history_.acts.of(rank).size())
    clocks.emplace(history_, rank);
  std::vector<std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>> order;
  for (std::uint32_t i = 0; i < questions.size(); ++i) {
    const Question& question = questions[i];
    ENSURE(history_.acts[question.earlier].rank == rank && history_.acts[question.later].rank == rank);
    ENSURE(history_.happened(start_of(question.later)));
    if (!clocks || !clocks->say_yes_to(question))
      order.emplace_back(chain_of(question.later), history_.position(start_of(question.later)), i);
  }
  std::ranges::stable_sort(order);  // They come as a few ascending runs, on which merging is the faster.
  std::vector<Question> open;
  chain_ = no_chain;
  for (const auto& [chain, position, i] : order) {
    if (!precedes(questions[i], Reach::own_rank)) open.push_back(questions[i]);
  }
  return open;
}

bool HappensBefore::turns_can_block() {
  if (!turns_can_block_) turns_can_block_ = !Contenders(history_.prepared, history_.joins.model()).empty();
  return *turns_can_block_;
}

// Taking turns orders nothing, with one exception: a call that has surely started keeps its turn until it
// finishes. Past a fixed amount of work, the exception is no longer looked for.
bool HappensBefore::is_kept_apart_by_turns(const Question& question) {
  if (!turns_can_block() || work_left_for_turns_ == 0) return false;
  // The search obeys every wait.
  if (!has_transient_waits_) {
    has_transient_waits_ = std::ranges::any_of(history_.plan.ranks, [](const RankPlan& rank) {
      return std::ranges::any_of(rank.tasks, is_transient);
    });
  }
  if (*has_transient_waits_) return false;
  // A kernel that was started would only hold its lane, and help nothing else to start.
  const Task& earlier = history_.acts.task(question.earlier);
  const Phase withheld = earlier.is_call() || earlier.detached ? Phase::finish : Phase::start;
  TurnSearch search(history_.prepared, history_.joins, start_of(question.later),
                    moment_of(question.earlier, withheld));
  const TurnSearch::Status status = search.advance(Allowance::endless, work_left_for_turns_);
  work_left_for_turns_ -= std::min(work_left_for_turns_, search.effort().work);
  return status == TurnSearch::Status::exhausted;
}

std::uint64_t HappensBefore::chain_of(ActId act) const {
  if (history_.ordered_lane_of(act)) return index(history_.acts.task(act).lane);
  return (std::uint64_t{1} << 32U) + index(history_.acts[act].task);
}

bool HappensBefore::precedes(const Question& question, Reach reach) {
  if (const std::uint64_t chain = chain_of(question.later); std::exchange(chain_, chain) != chain) {
    ++search_;
    frontier_ = {};
  }
  const Moment goal = finish_of(question.earlier);
  reach_back_to(start_of(question.later));
  while (mark_of(goal) != search_ && !frontier_.empty() && frontier_.top() >> 32U > history_.position(goal)) {
    const auto moment = Moment{static_cast<std::uint32_t>(frontier_.top())};
    frontier_.pop();
    history_.for_each_lasting_cause(moment, [&](Moment cause) { reach_back_to(cause); });
    if (reach == Reach::all_ranks && phase_of(moment) == Phase::finish) cross_joins(act_of(moment));
  }
  return mark_of(goal) == search_;
}

// Old marks may stay, since each search has a number of its own.
void HappensBefore::make_marks_for(IdRange<ActId> acts) {
  first_marked_ = 2 * acts.first;
  if (marks_.size() < 2 * acts.size()) marks_.resize(2 * acts.size());
}

void HappensBefore::reach_back_to(Moment moment) {
  ++reached_;
  // Else a cause of something that has happened would not have.
  ENSURE(history_.happened(moment));
  if (std::exchange(mark_of(moment), search_) != search_)
    frontier_.push(std::uint64_t{history_.position(moment)} << 32U | index(moment));
}

void HappensBefore::cross_joins(ActId act) {
  const Joins& joins = history_.joins;
  for (const PartyId party : history_.pairing.parties_of(act)) {
    const JoinId join = joins.join_of(party);
    if (!joins.waits(party) || std::exchange(join_marks_[join], search_) == search_) continue;
    for (const PartyId member : joins.members_of(join)) {
      if (joins.is_awaited(member)) reach_back_to(start_of(history_.pairing.act_of(member)));
    }
  }
}

}  // namespace rehearse::detail
