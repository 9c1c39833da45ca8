#include "checker/judge.h"

#include <algorithm>

#include "checker/hang.h"
#include "checker/mismatch.h"
#include "checker/ownership.h"
#include "checker/race.h"
#include "checker/wrong_value.h"

namespace rehearse::detail {

Judge::Judge(const Job& job, const Cluster& cluster, const Limits& limits)
    : job_(job), cluster_(cluster), limits_(limits), in_every_run_(job.findings) {
  if (job.program)
    std::ranges::move(find_ownership_faults(job.plan, *job.program), std::back_inserter(in_every_run_));
}

std::vector<Evidence> Judge::examine(const Joins& joins, const Run& run) {
  const History history(cluster_, joins, run);
  std::vector<Evidence> found;
  const auto add = [&](const auto& findings) {
    for (const auto& finding : findings) found.push_back({finding});
  };
  Spoilage spoilage;
  add(in_every_run_);
  add(find_mismatches(history, spoilage));
  add(find_hangs(history, spoilage));
  add(find_races(history, spoilage));
  const auto wrong_values = [&] { return find_wrong_values(history, job_.program.get(), spoilage, limits_); };
  if (run.ending != Ending::finished || !spoilage.is_empty()) {
    add(wrong_values());
    return found;
  }
  if (!in_values_of_sound_runs_) in_values_of_sound_runs_ = wrong_values();
  add(*in_values_of_sound_runs_);
  return found;
}

}  // namespace rehearse::detail
