#include "checker/judge.h"

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "checker/properties/hang.h"
#include "checker/properties/memory.h"
#include "checker/properties/mismatch.h"
#include "checker/properties/ownership.h"
#include "checker/properties/race.h"
#include "checker/properties/stale_value.h"
#include "checker/properties/tick_order.h"
#include "checker/properties/wrong_value.h"
#include "checker/values/slices.h"

namespace rehearse::detail {

namespace {

// Where each call may buffer or not by itself, those that are stuck are those that did not.
std::vector<Evidence> hangs_in(const History& history, const Taint& taint) {
  if (!history.prepared.buffers_at_will(history.joins) || history.run.ending != Ending::stuck)
    return find_hangs(history, taint);
  const Joins unbuffered(history.pairing, Model::unbuffered);
  return find_hangs(History(history.prepared, unbuffered, history.run), taint);
}

}  // namespace

Judge::Judge(const Job& job, const PreparedPlan& prepared, const Limits& limits)
    : job_(job),
      prepared_(prepared),
      limits_(limits),
      in_every_run_(job.findings),
      suspect_meetings_(meetings_that_may_mismatch(prepared)) {
  ENSURE(&prepared.plan == &job.plan);
  const std::vector<Finding> wrongly_owned = find_ownership_faults(job);
  in_every_run_.insert(in_every_run_.end(), wrongly_owned.begin(), wrongly_owned.end());
  if (job.reference.proof() != ValueProof::slices) return;
  SliceProof proof = prove_slices(job, prepared);
  std::ranges::move(proof.findings, std::back_inserter(in_every_run_));
  follows_every_slice_ = proof.is_complete;
}

std::vector<Evidence> Judge::examine(const Joins& joins, const Run& run) {
  const History history(prepared_, joins, run);
  if (run.ending == Ending::finished && !suspect_ranks_) learn_from_finished_run(history);
  std::vector<Evidence> found;
  const auto add = [&](const auto& findings) {
    for (const auto& finding : findings) found.push_back({finding});
  };
  Taint taint;
  add(in_every_run_);
  add(find_mismatches(history, suspect_meetings_, taint));
  add(hangs_in(history, taint));
  if (suspect_ranks_ && suspect_ranks_->empty()) ++shortcuts_.race_searches_skipped;
  add(find_races(history, suspect_ranks_ ? *suspect_ranks_ : ranks_that_may_race(history), taint));
  const TickFaults ticks = find_tick_faults(history);
  add(ticks.found);
  add(find_misdated_values(history, taint));
  if (job_.memory_limit) add(find_memory_excess(history, *job_.memory_limit));
  if (run.ending != Ending::finished || !taint.is_empty()) {
    add(wrong_values_in(history, taint));
    return found;
  }
  if (std::exchange(has_seen_a_sound_run_, true)) ++shortcuts_.values_reused;
  if (!in_values_of_sound_runs_) in_values_of_sound_runs_ = wrong_values_in(history, taint);
  add(*in_values_of_sound_runs_);
  const bool order_matters = !suspect_meetings_.empty() || !suspect_ranks_->empty() ||
                             ticks.may_depend_on_model || job_.memory_limit || !job_.plan.faults.empty();
  if (!order_matters) in_every_finished_run_ = found;
  return found;
}

// Most runs are sound, so their values are worked out while that is being shown.
void Judge::learn_from_finished_run(const History& history) {
  ENSURE(history.run.order.size() == 2 * history.acts.size());
  const auto find_suspects = [&] { suspect_ranks_ = ranks_that_may_race(history); };
  if (!suspect_meetings_.empty() || job_.plan.repeats || !has_fetches(job_.plan)) return find_suspects();
  std::vector<Finding> if_sound;
  side_by_side(
      prepared_.acts.size(), [&] { if_sound = wrong_values_in(history, {}); }, find_suspects);
  if (suspect_ranks_->empty()) in_values_of_sound_runs_ = std::move(if_sound);
}

std::vector<Finding> Judge::wrong_values_in(const History& history, const Taint& taint) const {
  if (job_.reference.proof() == ValueProof::slices) return {};
  return find_wrong_values(history, job_.reference.program().get(), taint, limits_);
}

}  // namespace rehearse::detail
