// Classes serve plans that are there in full, and leave every fault to the usual checkers.
#include <gmock/gmock.h>

#include "checker/order/horizon.h"
#include "checker/symmetry/plan_proof.h"
#include "commands/check.h"
#include "commands/fuzz.h"
#include "plan/validate.h"
#include "report/json.h"
#include "tests/checker/mutants.h"
#include "tests/inline_scenario.h"
#include "tests/sample_size.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

Scenario hybrid_graph(int replicas, int stages, int microbatches) {
  ReadOptions options;
  options.params = {
      {"DP", std::to_string(replicas)}, {"PP", std::to_string(stages)}, {"M", std::to_string(microbatches)}};
  return read_scenario(REHEARSE_SOURCE_DIR "/bench/workloads/hybrid_graph.yaml", options);
}

CheckOptions options_for(const Job& job, bool strict = false) {
  return {.assumptions = assumptions_for(job.plan.world().backend, {}, strict), .samples_numbers = false};
}

std::optional<PlanProof> proof_by_outlines(Job job, bool strict = false) {
  extend_to_horizon(job, Limits{}.tasks);
  return prove_by_classes(job, options_for(job, strict), job.plan.ranks.size());
}

TEST(Outlines, HoldAgainstGraphsInFull) {
  const FuzzSummary summary = fuzz({.budget = {.runs = 40}, .seed = 5, .ranks = 8, .family = "graph"});
  EXPECT_FALSE(summary.failure) << as_text(summary, {});
  EXPECT_GE(summary.properties.at("a plan that is proved by classes is right"), 10);
}

// A planted fault puts one member's collective on a queue, and another's on the host.
TEST(Outlines, LoseNoRemarkOnTheOrderOfIssue) {
  const FuzzSummary summary = fuzz({.seed = 2026, .only_case = 44'629, .family = "grid"});
  EXPECT_FALSE(summary.failure) << as_text(summary, {});
}

TEST(Outlines, AGraphHasAClassForEachStageHoweverManyReplicas) {
  for (const int replicas : {16, 32}) {
    const Result result = check_scenario(hybrid_graph(replicas, 4, 8), {}, {});
    EXPECT_EQ(result.verdict, Verdict::proved);
    EXPECT_EQ(result.checked.classes.value().classes, 4);
    EXPECT_TRUE(result.checked.covers_every_step);
    EXPECT_EQ(result.checked.properties.at(Kind::wrong_value), Coverage::sampled);
  }
}

TEST(Outlines, OnlyOneStepOfAGraphWithoutNumbersCountsAgainstTheLimit) {
  const Scenario scenario = hybrid_graph(16, 4, 8);
  Limits limits;
  limits.tasks.most = 2 * acts_per_step(lower_with_seed(scenario, 0).plan);
  EXPECT_THAT(refusal_of([&] { check_scenario(scenario, {}, limits); }),
              testing::HasSubstr("a run of 3 steps"));
  limits.tensor_bytes.most = 1000;
  EXPECT_EQ(check_scenario(scenario, {}, limits).verdict, Verdict::proved);
}

TEST(Outlines, ProveNoMutantOfOneReplicaThatTheUsualCheckersCatch) {
  const Job job = lower_with_seed(hybrid_graph(3, 2, 2), 0);
  ASSERT_EQ(proof_by_outlines(job, true).value().classes.classes, 2);
  const std::vector<Mutant> mutants = mutants_of(job.plan);
  Random random(0);
  std::array<int, 2> proved{};
  for (std::size_t i = 0; i < sample_size(400); ++i) {
    const Mutant& mutant = mutants[random.below(mutants.size())];
    Job edited = job;
    mutant.edit(edited.plan, edited.plan.ranks[mutant.rank]);
    if (refusal_of([&] { validate(edited); }) != "no error") continue;
    const bool is_proved = proof_by_outlines(edited).has_value();
    ++proved[is_proved ? 1 : 0];
    if (!is_proved) continue;
    EXPECT_THAT(check({[&](const Picker&) { return edited; }}, options_for(job)).result.findings,
                testing::IsEmpty())
        << mutant.what;
  }
  EXPECT_GT(proved[0], 0);
  EXPECT_GT(proved[1], 0);
}

TEST(Outlines, AFaultOfOneRankAmongManyIsReportedAsItIsInFull) {
  Job job = lower_with_seed(hybrid_graph(16, 4, 8), 0);
  std::erase_if(job.plan.ranks[Rank{77}].edges.items,
                [](const Edge& edge) { return edge.kind == EdgeKind::data; });
  const Result result =
      check_scenario({[&](const Picker&) { return job; }}, {.trace = {.is_saved = false}}, {});
  EXPECT_FALSE(result.checked.classes);
  EXPECT_TRUE(error_kinds(result).contains(Kind::race));
  EXPECT_THAT(result.findings[0].culprits, testing::ElementsAre(Rank{77}));
}

TEST(Outlines, KeepWithinALimitOnMemoryOnlyIfEachRankDoes) {
  Job job = lower_with_seed(hybrid_graph(3, 2, 2), 0);
  job.memory_limit = 1U << 20U;
  EXPECT_TRUE(proof_by_outlines(job));
  job.memory_limit = 100;
  EXPECT_FALSE(proof_by_outlines(job));
}

}  // namespace
}  // namespace rehearse::detail
