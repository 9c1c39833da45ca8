#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/random.h"
#include "record/log/lower.h"
#include "record/log/mpi/causality.h"

namespace rehearse::detail::call_log::mpi {

// One answered choice, in terms that mean the same in every run that gets there in the same way.
struct Answered {
  Rank rank;
  ForcedPick pick;
};
// Ascending by rank, thread and pick.
using Answers = std::vector<Answered>;

Answers answers_of(const Execution& execution);
std::vector<Forcing> forcings_for(const Answers& answers, std::size_t ranks);
// The first choice of the run whose answer differs in `other`, although all before it on its thread agree.
// Failing that, the first loop of polls in `other` that has not turned in the run.
std::optional<std::pair<ChoiceId, Answer>> first_difference(const Execution& execution, const Answers& other);

// Says which runs to make, until every way in which a program's choices can come out has been seen.
//
// For each rival of each choice of each run, it wants some run that gives that answer, and keeps every other
// answer that does not follow from the one replaced. That misses none: take the run that shares the most with
// a missing one, and the first choice at which they part; its rival leads to a run that shares more. No run
// is made twice, since a wish that an earlier run has met is dropped.
//
// A loop of polls may turn any number of times, so its two ends are tried once for each line: that it finds
// something at once, and that it finds nothing for long.
class Search {
 public:
  // It lists no more wishes than so many runs could meet.
  Search(std::uint64_t most_runs, std::uint64_t seed) : most_runs_(most_runs), random_(seed) {}

  // Takes the first run, or the one that `next` has asked for. Returns false if that did not go as it was
  // told to.
  bool learn(const ProgramJob& run);
  // Nothing if there is nothing left to try.
  std::optional<std::vector<Forcing>> next();

  std::uint64_t runs() const { return seen_.size(); }
  std::uint64_t random_runs() const { return random_runs_; }
  std::uint64_t failed_runs() const { return failed_runs_; }
  // At least so many more runs would be needed.
  std::uint64_t runs_left();
  bool is_covered() { return runs_left() == 0 && failed_runs_ == 0; }
  // Those of the latest run that were forced anew or have rivals, the most telling first.
  const std::vector<ChoiceId>& telling_choices() const { return telling_; }

 private:
  struct Wish {
    std::shared_ptr<const Answers> run;
    std::vector<bool> keeps;
    std::size_t changed = 0;
    ForcedPick replacement;
    std::uint64_t kind = 0;  // Equal for the same pair of lines.

    Answers answers() const;
  };

  struct LoopTrial {
    Answers answers;
    std::optional<Answered> starved;  // The loop that finds nothing, if it is that end.
  };

  bool learn_from(const LoopTrial& trial);
  void add_trials(const ProgramJob& run, const std::vector<ChoiceId>& choices, const Causality& causality);
  void add_wishes(const ProgramJob& run, const std::vector<ChoiceId>& choices);
  bool is_met(const Wish& wish) const;

  std::uint64_t most_runs_;
  Random random_;
  std::size_t ranks_ = 0;
  std::vector<std::shared_ptr<const Answers>> seen_;
  std::vector<Wish> wishes_;
  std::size_t runs_compared_ = 0;  // With `wishes_`.
  std::optional<Wish> asked_;
  std::map<std::uint64_t, std::uint64_t> tries_;  // By kind.
  std::set<std::uint64_t> lines_left_;            // Of loops that a thread has been seen to give up.
  std::set<std::uint64_t> lines_of_loops_;
  std::vector<LoopTrial> trials_;
  std::optional<LoopTrial> trial_;  // That `next` has asked for.
  std::size_t outdated_ = 0;        // So many runs took a loop for endless that is not, and meet no wish.
  std::vector<ChoiceId> telling_;
  bool has_unlisted_ = false;
  std::uint64_t random_runs_ = 0;
  std::uint64_t failed_runs_ = 0;
};

// "the message from rank 2", for the choice's own answer or for another.
std::string text_of(const ProgramJob& run, const Choice& choice, const Answer& answer);

}  // namespace rehearse::detail::call_log::mpi
