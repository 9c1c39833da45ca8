#include "fuzz/outline_properties.h"

#include <algorithm>

#include "checker/order/horizon.h"
#include "checker/search/memory_search.h"
#include "checker/search/picks.h"
#include "checker/symmetry/plan_proof.h"
#include "checker/values/slices.h"
#include "fuzz/planting.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

// Classes follow no terms, so this gives them more jobs to judge.
void drop_terms(Job& job) {
  if (job.reference.proof() == ValueProof::slices) return;
  job.reference = {};
  for (Kernel& kernel : job.plan.kernels) {
    if (const auto* fetch = std::get_if<Fetch>(&kernel.function))
      kernel.function = Opaque{NameId(fetch->name)};
  }
}

// What is wrong with the proof, or nothing.
std::string flaw_in(const PlanProof& proof, const Job& job, const CheckOptions& options) {
  const Result full = check({.lower = [&](const Picker&) { return job; }}, options).result;
  ENSURE(!full.checked.classes);
  if (!full.findings.empty()) return explain(full.findings[0]).message;
  if (std::ranges::any_of(full.remarks, [](const Remark& remark) {
        return std::holds_alternative<remarks::OppositeOrders>(remark);
      }))
    return "its ranks issue collectives in opposite orders";
  const bool follows_every_slice =
      job.reference.proof() != ValueProof::slices || prove_slices(job, PreparedPlan(job.plan)).is_complete;
  return follows_every_slice == proof.follows_every_slice ? "" : "they follow other slices";
}

}  // namespace

std::optional<Breach> first_breach_of_outlines(const Scenario& scenario, std::uint64_t seed, Tally& tally) {
  Random random(seed);
  Job whole = lower_with_seed(scenario, seed);
  drop_terms(whole);
  if (!whole.memory_limit && random.below(4) == 0)
    whole.memory_limit = bytes_in_all_slots(whole.plan, Rank{0}) * (1 + random.below(8)) / 6;
  CheckOptions options{
      .assumptions = assumptions_for(scenario.backend, {}, random.below(4) == 0, scenario.is_connected),
      .budget = {.runs = 200},
      .samples_numbers = false};
  if (random.below(4) == 0)
    options.assumptions = {
        options.assumptions[random.below(static_cast<std::uint32_t>(options.assumptions.size()))]};

  const std::optional<Job> mutant =
      mutated(whole, id_at<Mutation>(random.below(mutation_names.size())), random);
  for (std::optional<Job> job : {std::optional(whole), mutant}) {
    if (!job) continue;
    extend_to_horizon(*job, options.limits.tasks);
    const std::optional<PlanProof> proof = prove_by_classes(*job, options, job->plan.ranks.size());
    if (!proof) continue;
    const char* property = proof->classes.classes < job->plan.ranks.size()
                               ? "a plan that is proved by classes is right"
                               : "a plan that is proved by each rank's outline is right";
    ++tally[property];
    if (std::string flaw = flaw_in(*proof, *job, options); !flaw.empty())
      return Breach{property, std::move(flaw)};
  }
  return std::nullopt;
}

}  // namespace rehearse::detail
