#pragma once

#include <optional>
#include <vector>

#include "base/limits.h"
#include "checker/order/history.h"
#include "checker/result.h"
#include "checker/taint.h"
#include "plan/job.h"

namespace rehearse::detail {

// Puts every checker to the runs of one job, simulated or real. With pairing by position, what it finds in
// one run is all that any order has under that model, apart from a hang that depends on who takes a turn, and
// the peak of memory.
class Judge {
 public:
  // `prepared` is of the job's plan. Both must outlive the judge.
  Judge(const Job& job, const PreparedPlan& prepared, const Limits& limits);

  std::vector<Evidence> examine(const Joins& joins, const Run& run);

  // What `examine` would find in any run that finishes, if one that it has seen shows that nothing depends on
  // the model or on the order.
  const std::optional<std::vector<Evidence>>& in_every_finished_run() const { return in_every_finished_run_; }

  // False if a compiled plan moves data in a way that cannot be followed, so that only a sample judges it.
  bool follows_every_slice() const { return follows_every_slice_; }

  const Shortcuts& shortcuts() const { return shortcuts_; }

 private:
  void learn_from_finished_run(const History& history);
  std::vector<Finding> wrong_values_in(const History& history, const Taint& taint) const;

  const Job& job_;
  const PreparedPlan& prepared_;
  Limits limits_;
  Shortcuts shortcuts_;
  std::vector<Finding> in_every_run_;
  bool follows_every_slice_ = true;
  std::vector<MeetingId> suspect_meetings_;
  std::optional<std::vector<Rank>> suspect_ranks_;  // Known once a run has finished.
  bool has_seen_a_sound_run_ = false;
  // Runs that finish with no race or mismatch all compute the same.
  std::optional<std::vector<Finding>> in_values_of_sound_runs_;
  std::optional<std::vector<Evidence>> in_every_finished_run_;
};

}  // namespace rehearse::detail
