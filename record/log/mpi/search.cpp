#include "record/log/mpi/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>

#include "base/text.h"
#include "plan/recording.h"
#include "record/log/mpi/rivals.h"

namespace rehearse::detail::call_log::mpi {
namespace {

auto key_of(const Answered& own) { return std::tuple(own.rank, own.pick.thread, own.pick.pick); }

const Answered* find_in(const Answers& answers, const Answered& like) {
  const auto found = std::ranges::lower_bound(answers, key_of(like), {}, key_of);
  return found != answers.end() && key_of(*found) == key_of(like) ? &*found : nullptr;
}

Answered answered_at(const Choice& choice) {
  const Answer& answer = choice.answer.value();
  const bool is_in_loop = choice.loop && (answer.is_nothing || answer.position >= *choice.loop);
  return {choice.rank, {choice.thread, choice.pick, answer, is_in_loop}};
}

// Those with answers, in the order of `Answers`.
std::vector<ChoiceId> answered_choices(const Execution& execution) {
  std::vector<ChoiceId> ids;
  for (const ChoiceId id : execution.choices.ids()) {
    if (execution.choices[id].answer) ids.push_back(id);
  }
  std::ranges::sort(ids, {}, [&](ChoiceId id) {
    const Choice& choice = execution.choices[id];
    return std::tuple(choice.rank, choice.thread, choice.pick);
  });
  return ids;
}

// Where polls that fail lead into a loop, finding nothing means that the loop finds something.
bool satisfies(const ForcedPick& given, const ForcedPick& wanted) {
  return given.answer == wanted.answer ||
         (wanted.answer.is_nothing && !wanted.fails_first && given.fails_first);
}

std::uint64_t line_key(const Plan& plan, StackId stack) {
  const StackTable& table = *plan.recording->stack_table;
  std::uint64_t key = 0;
  for (; stack != none<StackId>; stack = table.entries[stack].caller) {
    const StackTable::Entry& entry = table.entries[stack];
    key = mix(mix(mix(key, hash_bytes(table.texts[entry.file])), hash_bytes(table.texts[entry.function])),
              entry.line);
  }
  return key;
}

std::uint64_t line_key(const Plan& plan, const Choice& choice) {
  return line_key(plan, choice.questions[choice.answer.value().position].origin.stack);
}

}  // namespace

Answers answers_of(const Execution& execution) {
  Answers answers;
  for (const ChoiceId id : answered_choices(execution)) answers.push_back(answered_at(execution.choices[id]));
  return answers;
}

std::vector<Forcing> forcings_for(const Answers& answers, std::size_t ranks) {
  std::vector<Forcing> forcings(ranks, {.leaves_collectives_early = !answers.empty()});
  for (const auto& [rank, pick] : answers) forcings[index(rank)].picks.push_back(pick);
  return forcings;
}

std::optional<std::pair<ChoiceId, Answer>> first_difference(const Execution& execution,
                                                            const Answers& other) {
  std::optional<std::pair<ChoiceId, Answer>> unturned;
  for (const ChoiceId id : answered_choices(execution)) {
    const Answered own = answered_at(execution.choices[id]);
    const Answered* found = find_in(other, own);
    if (!found) continue;
    if (found->pick.answer != own.pick.answer) return std::pair(id, found->pick.answer);
    if (!unturned && found->pick.fails_first && !own.pick.fails_first) unturned = {id, {.is_nothing = true}};
  }
  return unturned;
}

Answers Search::Wish::answers() const {
  Answers kept;
  for (std::size_t i = 0; i < run->size(); ++i) {
    if (i == changed) kept.push_back({(*run)[i].rank, replacement});
    if (keeps[i]) kept.push_back((*run)[i]);
  }
  return kept;
}

bool Search::is_met(const Wish& wish) const {
  const Answered& replaced = (*wish.run)[wish.changed];
  return std::ranges::any_of(std::span(seen_).subspan(outdated_),
                             [&](const std::shared_ptr<const Answers>& run) {
                               const Answered* changed = find_in(*run, replaced);
                               if (!changed || !satisfies(changed->pick, wish.replacement)) return false;
                               for (std::size_t i = 0; i < wish.keeps.size(); ++i) {
                                 if (!wish.keeps[i]) continue;
                                 const Answered* found = find_in(*run, (*wish.run)[i]);
                                 if (!found || found->pick.answer != (*wish.run)[i].pick.answer) return false;
                               }
                               return true;
                             });
}

bool Search::learn(const ProgramJob& run) {
  ranks_ = run.execution.ranks.size();
  seen_.push_back(std::make_shared<const Answers>(answers_of(run.execution)));
  const std::vector<ChoiceId> choices = answered_choices(run.execution);
  const std::optional<Wish> asked = std::exchange(asked_, std::nullopt);
  const std::optional<LoopTrial> trial = std::exchange(trial_, std::nullopt);
  const bool has_obeyed = trial ? learn_from(*trial) : !asked || is_met(*asked);
  failed_runs_ += has_obeyed ? 0 : 1;
  telling_.clear();
  if (const Answered* forced = asked ? find_in(*seen_.back(), (*asked->run)[asked->changed]) : nullptr)
    telling_.push_back(choices[static_cast<std::size_t>(forced - seen_.back()->data())]);
  // A wildcard whose match is not known may have had any.
  has_unlisted_ =
      has_unlisted_ || (has_obeyed && std::ranges::any_of(run.execution.calls, &Request::is_guessed));
  // Loops that end at once do not look like loops, and their rivals are known from the run that they repeat.
  if (!choices.empty() && (!trial || trial->starved)) add_wishes(run, choices);
  return has_obeyed;
}

bool Search::learn_from(const LoopTrial& trial) {
  const Answers& given = *seen_.back();
  const auto is_given = [&](const Answered& wanted) {
    const Answered* found = find_in(given, wanted);
    return found && found->pick.answer == wanted.pick.answer;
  };
  if (trial.starved && is_given(*trial.starved)) outdated_ = seen_.size() - 1;
  return (trial.starved || given.size() == trial.answers.size()) &&
         std::ranges::all_of(trial.answers, [&](const Answered& wanted) {
           return is_given(wanted) || (trial.starved && key_of(wanted) == key_of(*trial.starved));
         });
}

void Search::add_trials(const ProgramJob& run, const std::vector<ChoiceId>& choices,
                        const Causality& causality) {
  const Execution& execution = run.execution;
  const Answers& answers = *seen_.back();
  std::map<std::uint64_t, std::vector<std::size_t>> loops;  // By line.
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (answers[i].pick.fails_first && !answers[i].pick.answer.is_nothing)
      loops[line_key(run.job.plan, execution.choices[choices[i]])].push_back(i);
  }
  for (const auto& [line, positions] : loops) {
    const Choice& first = execution.choices[choices[positions[0]]];
    const Node decision = decision_of(execution, causality, first);
    if (!causality.happens(decision) || !lines_of_loops_.insert(line).second) continue;
    const Wish starving{seen_.back(),
                        independent_of(decision, execution, causality, choices),
                        positions[0],
                        {first.thread, first.pick, {.is_nothing = true}, true}};
    trials_.push_back({starving.answers(), Answered{first.rank, starving.replacement}});
    Answers prompt = answers;
    for (const std::size_t position : positions) prompt[position].pick.fails_first = false;
    trials_.push_back({std::move(prompt), std::nullopt});
  }
}

void Search::add_wishes(const ProgramJob& run, const std::vector<ChoiceId>& choices) {
  constexpr std::uint64_t most_work = 50'000'000;
  constexpr std::uint64_t fewest_wishes = 16;
  const Execution& execution = run.execution;
  const Plan& plan = run.job.plan;
  const Causality causality(execution, plan);
  for (const ChoiceId id : choices) {
    const Choice& choice = execution.choices[id];
    if (!choice.loop || !choice.answer->is_nothing) continue;
    for (const Question& question : std::span(choice.questions).subspan(*choice.loop))
      lines_left_.insert(line_key(plan, question.origin.stack));
  }
  add_trials(run, choices, causality);
  // Any two wishes of one run contradict each other, so each needs a run of its own.
  const std::uint64_t most_wishes =
      has_unlisted_ ? fewest_wishes : std::max(most_runs_ - std::min(most_runs_, runs()), fewest_wishes);
  std::vector<std::size_t> order(choices.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = order.size(); i > 1; --i)
    std::swap(order[i - 1], order[random_.below(static_cast<std::uint32_t>(i))]);

  std::uint64_t listed = 0;
  std::uint64_t compared = 0;
  std::set<std::uint64_t> kinds;
  std::set<ChoiceId> contested;
  for (const std::size_t changed : order) {
    if (causality.work() + compared > most_work + 20 * causality.size()) {
      has_unlisted_ = true;
      break;
    }
    const Choice& choice = execution.choices[choices[changed]];
    const Node decision = decision_of(execution, causality, choice);
    if (!causality.happens(decision)) continue;
    const std::uint64_t line = line_key(plan, choice);
    const Rivals rivals = rivals_of(execution, causality, plan, choice, lines_left_.contains(line));
    has_unlisted_ = has_unlisted_ || !rivals.is_whole;
    std::vector<bool> keeps;
    for (const auto& [answer, fails_first, partner] : rivals.all) {
      contested.insert(choices[changed]);
      const std::uint64_t kind = mix(line, line_key(plan, partner));
      // Past the limit, only a pair of lines that is new is worth its cost.
      if (!kinds.insert(kind).second && listed >= most_wishes) {
        has_unlisted_ = true;
        continue;
      }
      if (keeps.empty()) keeps = independent_of(decision, execution, causality, choices);
      Wish wish{seen_.back(), keeps, changed, {choice.thread, choice.pick, answer, fails_first}, kind};
      compared += choices.size() + runs();
      if (is_met(wish)) continue;
      wishes_.push_back(std::move(wish));
      ++listed;
    }
  }
  if (!telling_.empty()) contested.erase(telling_[0]);
  telling_.insert(telling_.end(), contested.begin(), contested.end());
}

std::uint64_t Search::runs_left() {
  if (std::exchange(runs_compared_, runs()) != runs())
    std::erase_if(wishes_, [&](const Wish& wish) { return is_met(wish); });
  std::map<const Answers*, std::uint64_t> by_run;
  std::uint64_t most = has_unlisted_ ? 1 : 0;
  for (const Wish& wish : wishes_) most = std::max(most, ++by_run[wish.run.get()]);
  return most + trials_.size();
}

std::optional<std::vector<Forcing>> Search::next() {
  const std::uint64_t left = runs_left();
  if (!trials_.empty() && (wishes_.empty() || runs() % 2 == 0)) {
    trial_ = std::move(trials_.back());
    trials_.pop_back();
    return forcings_for(trial_->answers, ranks_);
  }
  if (left == 0 || (wishes_.empty() && seen_.back()->empty())) return std::nullopt;
  // Changing one answer at a time stays near the first run, so what cannot be covered is also sampled.
  const bool is_hopeless = has_unlisted_ || runs() + left > most_runs_;
  std::vector<Forcing> forcings(ranks_);
  if (wishes_.empty() || (is_hopeless && runs() % 3 == 0)) {
    ++random_runs_;
  } else {
    std::swap(wishes_[0], wishes_[random_.below(static_cast<std::uint32_t>(wishes_.size()))]);
    const auto rarest =
        std::ranges::min_element(wishes_, {}, [&](const Wish& wish) { return tries_[wish.kind]; });
    std::swap(*rarest, wishes_.back());
    asked_ = std::move(wishes_.back());
    wishes_.pop_back();
    ++tries_[asked_->kind];
    forcings = forcings_for(asked_->answers(), ranks_);
  }
  for (Forcing& forcing : forcings) forcing.seed = is_hopeless ? random_.next() | 1U : 0;
  return forcings;
}

std::string text_of(const ProgramJob& run, const Choice& choice, const Answer& answer) {
  if (answer.is_nothing)
    return choice.form == Choice::Form::receive ? "no message before it is cancelled"
                                                : "the answer `not yet`";
  const Question& question =
      choice.questions[std::min<std::size_t>(answer.position, choice.questions.size() - 1)];
  if (question.probe) {
    const Members& members = run.job.plan.groups[question.probe->group].members;
    return fmt::format("the message from rank {}",
                       answer.source < members.size() ? index(members[answer.source]) : answer.source);
  }
  if (answer.positions.empty()) return "the answer `complete`";
  std::vector<std::string> positions;
  positions.reserve(answer.positions.size());
  for (const std::uint32_t position : answer.positions) positions.push_back(std::to_string(position));
  return fmt::format("active {} {}", positions.size() == 1 ? "request" : "requests", listed(positions));
}

}  // namespace rehearse::detail::call_log::mpi
