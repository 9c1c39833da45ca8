#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <span>
#include <vector>

#include "checker/order/history.h"

namespace rehearse::detail {

// Does `earlier` finish before `later` starts in every order? Both are on one rank, and `later` has started.
struct Question {
  ActId earlier;
  ActId later;
  std::uint32_t subject = 0;  // For the asker's use.
};

// Answers for every order from one run, by searching backwards from `later`.
//
// The starts on one lane, or of one task, form a chain in which each has all the ancestors of the one before.
// So a chain's questions share one search, which never passes a moment twice nor goes further back in the run
// than it must. It follows the rank's own edges first, and crosses to other ranks only for what is left.
class HappensBefore {
 public:
  explicit HappensBefore(const History& history) : history_(history) {}

  // True in the commonest case, which needs no search: the two are of one task or one ordered lane.
  bool is_plain(const Question& question) const;
  // The questions are about one rank. Calls `unordered` for each whose answer is no. A question that the
  // rank's own edges leave open is first shown to `matters`, which can spare the search across ranks.
  void ask(std::span<const Question> questions, const std::function<bool(const Question&)>& matters,
           const std::function<void(const Question&)>& unordered);
  std::vector<Question> left_open_by_own_edges(std::span<const Question> questions);
  // Answers one question for each of many ranks in one pass over the run. True is a sure no, as `ask` would
  // give. False is no answer.
  std::vector<bool> surely_unordered(std::span<const Question> questions);
  // How many moments the searches across ranks have reached.
  std::uint64_t work_across_ranks() const { return work_across_ranks_; }
  // False while every answer has been a yes that holds under every model.
  bool has_left_own_edges() const { return has_left_own_edges_; }

 private:
  enum class Reach : std::uint8_t { own_rank, all_ranks };

  std::uint64_t chain_of(ActId act) const;
  bool precedes(const Question& question, Reach reach);
  bool turns_can_block();
  bool is_kept_apart_by_turns(const Question& question);
  void make_marks_for(IdRange<ActId> acts);
  std::uint32_t& mark_of(Moment moment) { return marks_[index(moment) - first_marked_]; }
  void reach_back_to(Moment moment);
  void cross_joins(ActId act);

  const History& history_;
  std::uint64_t chain_ = 0;
  std::uint32_t search_ = 0;          // The number with which the current search marks what it has reached.
  std::vector<std::uint32_t> marks_;  // Of one rank's moments, until a search crosses to others.
  std::size_t first_marked_ = 0;
  Table<JoinId, std::uint32_t> join_marks_;
  std::priority_queue<std::uint64_t> frontier_;  // A position in the run, and then the moment there.
  bool has_left_own_edges_ = false;
  std::uint64_t reached_ = 0;
  std::uint64_t work_across_ranks_ = 0;
  std::optional<bool> turns_can_block_;
  std::optional<bool> has_transient_waits_;
  std::uint64_t work_left_for_turns_ = 20'000'000;
};

}  // namespace rehearse::detail
