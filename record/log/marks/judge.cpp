#include "record/log/marks/judge.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/place_text.h"
#include "base/text.h"
#include "record/log/marks/deadlock.h"
#include "record/log/marks/numbers.h"
#include "record/log/marks/order.h"
#include "record/log/marks/owners.h"

namespace rehearse::detail::call_log::marks {
namespace {

// All that its thread did later counts as part of it, and so seems to be in order.
std::optional<std::string> omission_of_open_firing(const Marks& marks, const Plan& plan) {
  for (const auto& [thread, firings] : marks.open_firings) {
    if (firings.empty() || plan.ranks[thread.first].extent != Extent::whole) continue;
    const Entry& firing = firings.front();
    return fmt::format("rank {}'s firing of {} ({}) has no REHEARSE_FIRED, which may hide a missing edge",
                       index(firing.rank), ticked(firing.name), line_text(firing.place_in(plan)));
  }
  return std::nullopt;
}

}  // namespace

void judge_marks(Marks& marks, const Reference* reference, const Limits& limits, Job& job) {
  const auto add = [&](const std::vector<Finding>& found) {
    job.findings.insert(job.findings.end(), found.begin(), found.end());
    return !found.empty();
  };
  const std::optional<Finding> deadlock = find_deadlock(marks, job.plan);
  if (deadlock) add({*deadlock});
  add(find_order_faults(marks, job.plan, limits));
  if (has_duties(marks)) job.checked_by_reader.insert(Kind::tick_order);
  if (auto omission = omission_of_open_firing(marks, job.plan)) job.omissions.push_back(*std::move(omission));
  if (marks.has_unplaced_mark)
    job.omissions.emplace_back(
        "marks in a host function that a CUDA graph launches again cannot be followed");
  if (!reference) {
    add(find_unkept_claims(marks, job.plan));
    return;
  }
  job.checked_by_reader.insert(Kind::ownership);
  const bool is_whole = std::ranges::all_of(job.plan.ranks, [](const RankPlan& rank) {
    return rank.extent == Extent::whole && rank.first_after_gap == none<TaskId>;
  });
  if (add(find_wrong_owners(marks, job.plan, *reference)) || !is_whole) return;
  const Comparison comparison = compare_with_eager(marks, job.plan, *reference, limits);
  if (!add(comparison.findings) && comparison.omission) job.omissions.push_back(*comparison.omission);
  marks.compared = comparison.agreeing;
  marks.largest_error = comparison.largest_error;
}

}  // namespace rehearse::detail::call_log::marks
