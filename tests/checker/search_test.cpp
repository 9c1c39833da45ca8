#include <gmock/gmock.h>

#include "report/json.h"
#include "sim/schedulers/pct.h"
#include "sim/schedulers/random.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

Scenario whichever_is_ready(int stages) {
  return read_scenario(REHEARSE_SOURCE_DIR "/scenarios/search/whichever_is_ready.yaml",
                       {.params = {{"stages", std::to_string(stages)}}});
}

TEST(Search, ProvesTheDynamicPipelineAtFourStagesAndFindsItsHangAtSix) {
  const Result four = outcome_of(whichever_is_ready(4)).result;
  EXPECT_EQ(four.verdict, Verdict::proved);
  EXPECT_TRUE(four.checked.covers_every_step);
  EXPECT_GT(four.checked.search.states, 0);
  const CheckOutcome six = outcome_of(whichever_is_ready(6));
  EXPECT_EQ(error_kinds(six.result), std::set{Kind::hang});
  const PreparedPlan prepared(six.example.job->plan);
  EXPECT_EQ(
      replay(prepared, Joins(prepared.pairing, six.example.assumption.model), six.example.journals).ending,
      Ending::stuck);
}

TEST(Search, ABudgetThatRunsOutIsNoProof) {
  const Result result = check(whichever_is_ready(5), {{{Model::unbuffered}}, {.runs = 3}}).result;
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
  EXPECT_THAT(notes_of(result), testing::Contains(testing::HasSubstr("--budget")));
}

TEST(Search, GivesOneResultForAnyNumberOfThreads) {
  const Scenario picks = scenario_of(
      "ranks: 3\nprogram: |\n  for n in any_order([1, 2, 3, 4]): all_reduce(zeros(1 + n // 4))\n");
  for (const Scenario& scenario : {picks, whichever_is_ready(5), whichever_is_ready(7)}) {
    for (const std::uint64_t runs : {40, 900}) {
      const auto with = [&](std::uint32_t threads) {
        return as_json(
            check(scenario,
                  {.assumptions = {{Model::buffered}}, .budget = {.runs = runs}, .threads = threads})
                .result);
      };
      EXPECT_EQ(with(1), with(5));
    }
  }
}

TEST(Search, TheOrderOfTwoFetchesOfOneNameIsAPickThatMatters) {
  EXPECT_EQ(error_kinds(checked(R"(ranks: 2
program: |
  if rank == 0:
      for name in any_order(["a", "b"]): send(feed(name), 1)
  else:
      got = [empty(), empty()]
      for x in got: recv(x, 0)
      for x in any_order(got): fetch("y", x)
reference: |
  for name in "ab": fetch("y", feed(name), ranks=[1])
)")),
            std::set{Kind::wrong_value});
}

TEST(Search, EitherOfTwoReadyCallsMayBeFirst) {
  const auto verdict_with = [](const std::string& between) {
    return checked(
               "ranks: 2\ngroups: {other: [0, 1]}\nassume: [one_call_at_a_time]\nprogram: |\n  h = "
               "all_reduce(zeros(), async_op=True)\n  " +
               between + "\n  all_reduce(zeros(), group='other')\n")
        .verdict;
  };
  EXPECT_EQ(verdict_with("pass"), Verdict::violated);
  EXPECT_EQ(verdict_with("wait(h)"), Verdict::proved);
}

TEST(Search, PctStarvesAStreamWhereUniformChoiceDoesNot) {
  const Job job = job_of(
      "ranks: 1\nprogram: |\n  for i in range(30): compute('F')\n  with stream('side'): compute('G')\n");
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  const auto starves = [&](auto scheduler) {
    return simulate(prepared, joins, scheduler).order.end()[-2] == start_of(ActId{30}) ? 1 : 0;
  };
  int by_pct = 0;
  int by_chance = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    by_pct += starves(PctScheduler(prepared, seed, 1));
    by_chance += starves(RandomScheduler(seed));
  }
  EXPECT_GT(by_pct, 30);
  EXPECT_EQ(by_chance, 0);
}

}  // namespace
}  // namespace rehearse::detail
