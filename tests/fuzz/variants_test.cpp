#include <fmt/core.h>
#include <gmock/gmock.h>

#include "commands/fuzz.h"
#include "commands/replay.h"
#include "fuzz/variant.h"
#include "report/json.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

class Variants : public testing::Test {
 protected:
  FuzzSummary fuzzed(const std::string& text, FuzzOptions options = {}, std::uint32_t threads = 1) {
    options.path = scratch_.write("own.yaml", "version: 1\n" + text);
    options.budget.runs = 60;
    options.shrink_path = scratch_.path("found.yaml");
    return fuzz(options, threads);
  }

 private:
  Scratch scratch_;
};

// Neighbours pair up, so with an odd number the last rank sends to rank 0, which expects nothing.
constexpr const char* pairs = R"(params: {n: 6, count: 100, doubles: false, factor: 0.5, name: F}
ranks: n
backend: mpi
program: |
  assert n > 1, "it takes two"
  x = scale(compute(name, zeros(count * (2 if doubles else 1))), factor)
  if rank % 2 == 0:
      send(x, (rank + 1) % world)
  else:
      recv(x, rank - 1)
)";

TEST_F(Variants, AFailureShrinksToTheOneSmallestParamThatCausesIt) {
  const FuzzSummary::Failure failure = fuzzed(pairs).failure.value();
  EXPECT_THAT(failure.changes, testing::ElementsAre("n=3"));
  EXPECT_THAT(failure.command, testing::EndsWith("own.yaml --set n=3"));
  const Kind kind = failure.result.value().findings.at(0).kind;
  const Scenario saved = read_scenario(failure.path, {});
  EXPECT_EQ(saved.expected_kind, kind);
  EXPECT_EQ(error_kinds(outcome_of(saved).result), std::set{kind});
  EXPECT_EQ(replay_trace(read_trace(failure.result->trace_path.value(), {}), {}).verdict, Verdict::violated);
}

TEST_F(Variants, WhatTheFileRefusesIsCountedAndIsNoFailure) {
  const FuzzSummary summary = fuzzed(pairs, {.sweeps = {{"n", {"1", "2", "4"}}, {"name", {"F", "G"}}}});
  EXPECT_EQ(summary.verdict(), Verdict::passed);
  const FuzzSummary::Variants& variants = summary.variants.value();
  EXPECT_EQ(variants.proved + variants.refused(), 60U);
  EXPECT_THAT(variants.params.at("n"), testing::ElementsAre("2", "4"));
  EXPECT_THAT(variants.params.at("name"), testing::ElementsAre("F", "G"));
  EXPECT_THAT(variants.params.at("doubles"), testing::ElementsAre("true"));
  EXPECT_THAT(variants.params.at("factor"), testing::Contains("5.0"));
  EXPECT_GT(variants.with_other_costs, 0U);
  EXPECT_GT(variants.with_delays, 0U);
  ASSERT_EQ(variants.refusals.size(), 1U);
  EXPECT_THAT(as_text(summary, {}), testing::ContainsRegex("refused: .*n=1.*own.yaml:6:.*it takes two"));
}

TEST_F(Variants, AParamThatIsSetStaysAsItIs) {
  const FuzzSummary summary = fuzzed(pairs, {.read = {.params = {{"n", "2"}}}});
  EXPECT_EQ(summary.verdict(), Verdict::passed);
  EXPECT_FALSE(summary.variants->params.contains("n"));
  const FuzzOptions both{.read = {.params = {{"n", "2"}}}, .sweeps = {{"n", {"4"}}}};
  EXPECT_THAT(refusal_of([&] { fuzzed(pairs, both); }), testing::HasSubstr("both name `n`"));
}

TEST_F(Variants, AFileThatFailsAsItIsWrittenSaysSo) {
  const FuzzSummary summary = fuzzed(pairs, {.read = {.params = {{"n", "5"}}}});
  EXPECT_EQ(summary.runs(), 1U);
  EXPECT_THAT(as_text(summary, {}), testing::HasSubstr("fails: as it is written"));
  EXPECT_THAT(refusal_of([&] {
                fuzzed(pairs, {.read = {.params = {{"n", "1"}}}});
              }),
              testing::HasSubstr("it takes two"));
}

TEST_F(Variants, TheThreadsChangeNothingAndACaseRepeats) {
  const FuzzSummary summary = fuzzed(pairs, {.seed = 3});
  EXPECT_EQ(as_json(summary), as_json(fuzzed(pairs, {.seed = 3}, 3)));
  EXPECT_EQ(fuzzed(pairs, {.seed = 3, .only_case = summary.failure.value().number}).failure.value().text,
            summary.failure->text);
}

// All four forwards come before the first backward, so the edge between them must hold four tokens.
constexpr const char* all_forwards_first = R"(ranks: 1
tasks: |
  device = lane("device", 0, ordered=True)
  forward = task("forward", 0, acts=4, lane=device)
  backward = task("backward", 0, acts=4, lane=device)
  data(forward, backward, depth=16)
)";

TEST_F(Variants, ADepthShrinksToTheNearestThatFails) {
  const FuzzSummary summary = fuzzed(all_forwards_first);
  EXPECT_THAT(summary.failure.value().changes, testing::ElementsAre("depth 3 on line 7"));
  EXPECT_THAT(as_text(summary, {}), testing::HasSubstr("hold them with --vary"));
  EXPECT_EQ(fuzzed(all_forwards_first, {.varied = {Varied::costs, Varied::faults}}).verdict(),
            Verdict::passed);
}

TEST_F(Variants, AJobThatIsNeverProvedIsInconclusive) {
  EXPECT_EQ(fuzzed("ranks: 1\nomissions: [the optimizer]\nprogram: compute('F')\n").verdict(),
            Verdict::inconclusive);
}

TEST(Variant, ADeeperEdgeGivesThePlanThatTheFileWouldWithThatDepth) {
  for (const char* edge :
       {"data(many, near", "data(many, far", "data(near, far", "control(many, far", "queue(many, near"}) {
    const auto plan_with = [&](int depth) {
      return job_of(fmt::format("ranks: 2\ntasks: |\n  many, near, far = task('many', 0, acts=6), "
                                "task('near', 0, acts=2), "
                                "task('far', 1, acts=2)\n  {}, depth={})\n",
                                edge, depth))
          .plan;
    };
    Plan plan = plan_with(2);
    change_depths(plan, {.depths = {{5, 7}}}, Limits{}.tasks);
    EXPECT_EQ(plan.ranks, plan_with(7).ranks) << edge;
  }
}

TEST(Variant, CostsChangeOnlyOnTheirLine) {
  Plan plan = job_of("ranks: 1\nprogram: |\n  compute('F', cost=3)\n  compute('F', cost=3)\n").plan;
  change_timing(plan, {.cost_factors = {{5, 10}}, .delays = {{Fault::Type::late_host, Rank{1}}}});
  std::vector<double> costs;
  for (const Task& task : plan.ranks[Rank{0}].tasks)
    costs.push_back(plan.kernels[std::get<Compute>(task.work).kernel].cost);
  EXPECT_THAT(costs, testing::ElementsAre(3, 30));
  EXPECT_THAT(plan.faults, testing::IsEmpty());
}

}  // namespace
}  // namespace rehearse::detail
