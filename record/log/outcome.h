#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "record/log/declarations.h"
#include "record/log/failures.h"
#include "record/log/observations.h"

namespace rehearse::detail::call_log {

// What can be said only once a whole log has been read.
struct Outcome {
  Table<Rank, Extent> extents;
  std::vector<Failure> failures;
  std::vector<std::string> omissions;
  std::vector<std::string> failure_sentences;  // For a form that cannot hold `failures`.
  std::vector<std::string> replacements;
  bool has_unrecorded_work = false;  // Which may have left any values.
  bool is_complete = false;          // Every rank has finished, and none has a `Gap`.
  Observations observations;
};

// Gathers the ranks' ends and gaps, and says each thing once, however many ranks it concerns. Ranks come in
// order.
class OutcomeBuilder {
 public:
  explicit OutcomeBuilder(const Declarations& declared) : declared_(declared) {}

  void begin_rank() { ranks_.add({}); }
  void add(const Gap& gap);
  void add(const OutOfMemory& shortage);
  void add(const Replacement& replacement);
  // `last_seen` is the stack of the rank's last action.
  void add(const End& end, FrameId last_seen);
  void add(const UnknownValues& values);
  void add_call() { has_calls_ = true; }

  Outcome finish(bool is_file_truncated) const;

 private:
  struct OnRank {
    std::optional<End::How> how;
    std::string detail;
    StackId stack = none<StackId>;
    StackId last_seen = none<StackId>;
    bool was_released = false;
    bool has_unrecorded_work = false;
    bool has_unknown_values = false;
    std::optional<Failure::Shortage> shortage;

    bool has_broken_down() const {
      return (how == End::How::raised || how == End::How::died) && !was_released;
    }
  };
  // The ranks of which each predicate holds.
  using Statements = std::map<std::string, std::vector<Rank>>;

  bool has_failed(const OnRank& own) const;
  std::string predicate_of(const OnRank& own) const;
  std::string why_stopped() const;

  const Declarations& declared_;
  Table<Rank, OnRank> ranks_;
  bool has_calls_ = false;
  bool has_unknown_values_ = false;
  Statements unrecorded_;
  std::set<std::string> replacements_;
};

}  // namespace rehearse::detail::call_log
