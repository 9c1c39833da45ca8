#include "checker/symmetry/plan_proof.h"

#include <algorithm>
#include <set>

#include "base/activity.h"
#include "checker/properties/ownership.h"
#include "checker/properties/wrong_value.h"
#include "checker/symmetry/class_models.h"
#include "checker/symmetry/outlines.h"
#include "checker/symmetry/sound_alone.h"
#include "checker/symmetry/unroll.h"
#include "checker/values/slices.h"

namespace rehearse::detail {
namespace symmetry {
namespace {

// Classes tie a batch's messages together as the library of its first message does.
bool mixes_libraries(const Plan& plan, const RankPlan& own) {
  return std::ranges::any_of(own.tasks, [&](const Task& task) {
    const auto* exchange = std::get_if<Exchange>(&task.work);
    if (!exchange) return false;
    const std::span<const Message> batch = own.messages_of(*exchange);
    return std::ranges::any_of(batch.subspan(1), [&](const Message& message) {
      return plan.backend_of(message.channel) != plan.backend_of(batch[0].channel);
    });
  });
}

bool is_within_the_argument(const Job& job) {
  const Plan& plan = job.plan;
  const auto has_odd_calls = [&](const RankPlan& own) {
    return !own.splits.empty() || mixes_libraries(plan, own);
  };
  // Terms, and unwritten memory, are followed from rank to rank.
  const bool follows_terms = job.reference.proof() != ValueProof::slices && has_fetches(plan);
  return !follows_terms && job.findings.empty() && plan.faults.empty() && gaps_in_record(plan).empty() &&
         std::ranges::none_of(plan.ranks, has_odd_calls) &&
         std::set(plan.channels.begin(), plan.channels.end()).size() == plan.channels.size();
}

// Nothing unless all calls pair with their like, and end.
std::optional<ClassUse> prove_calls(const Plan& plan, const FoldedJob& folded, const CheckOptions& options) {
  const Ports ports(folded);
  // A short message would hide that the two ends differ in their dates.
  if (!ports.suspects().empty() || (plan.repeats && ports.has_short_messages())) return std::nullopt;
  const Classes classes = classes_of(ports, false, {});
  bool ends = true;
  run_under_each_model(ports, classes, options.assumptions,
                       [&](const ClassRun&, Assumption) { ends = false; });
  // The usual checkers remark on collectives that are issued in opposite orders.
  const bool has_order_of_issue =
      !plan.repeats && !is_among(Model::one_call_at_a_time, options.assumptions) &&
      std::ranges::count(plan.channels, Traffic::collectives, &Channel::traffic) > 1;
  if (!ends || (has_order_of_issue && !ClassRun(ports, classes, {.is_of_issue_order = true}).has_ended()))
    return std::nullopt;
  return ClassUse{static_cast<std::uint32_t>(folded.cohorts.size()),
                  static_cast<std::uint32_t>(classes.firsts.size())};
}

// Each rank has slices of its own, so all are followed. But every step has the same.
SliceProof prove_slices_of_one_step(Job& job) {
  note_activity("following the slices");
  const std::uint32_t steps = std::exchange(job.plan.steps, 1);
  SliceProof proof = prove_slices(job, PreparedPlan(job.plan));
  job.plan.steps = steps;
  return proof;
}

}  // namespace
}  // namespace symmetry

std::optional<PlanProof> prove_by_classes(Job& job, const CheckOptions& options, std::size_t most_cohorts) {
  using namespace symmetry;
  const Plan& plan = job.plan;
  if (!is_within_the_argument(job)) return std::nullopt;
  std::optional<std::vector<Cohort>> outlines = cohorts_by_outline(plan, most_cohorts);
  if (!outlines) return std::nullopt;
  std::uint64_t acts = 0;
  for (const Cohort& cohort : *outlines) {
    for (const Task& task : cohort.plan.tasks) acts += task.acts;
  }
  if (acts * plan.steps > options.limits.tasks.most) return std::nullopt;
  const std::optional<FoldedJob> folded = unrolled(plan, *std::move(outlines));
  const std::optional<ClassUse> use = folded ? prove_calls(plan, *folded, options) : std::nullopt;
  if (!use || !find_ownership_faults(job).empty() ||
      !is_each_rank_sound_alone(job, folded->cohorts,
                                is_among(Model::one_call_at_a_time, options.assumptions)))
    return std::nullopt;
  if (job.reference.proof() != ValueProof::slices) return PlanProof{*use};
  const SliceProof slices = prove_slices_of_one_step(job);
  return slices.findings.empty() ? std::optional(PlanProof{*use, slices.is_complete}) : std::nullopt;
}

}  // namespace rehearse::detail
