#include <fmt/core.h>

#include <numeric>

#include "tests/graph/scripts.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

double share_alike(const std::vector<double>& first, const std::vector<double>& second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0, std::plus{}, std::equal_to{}) /
         static_cast<double>(first.size());
}

TEST(Dropout, DropsItsShareAndScalesTheRest) {
  const std::vector<double> y =
      numbers_in(GraphScript{"fetch('y', dropout(ones([10000]), 0.2))"}.fetches()[0]);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(y, 0.0)), 2000, 160);
  EXPECT_EQ(std::ranges::count(y, 0.0) + std::ranges::count(y, 1.25), 10000);
}

TEST(Dropout, EachCallStepAndMicrobatchHasAMaskOfItsOwn) {
  const GraphScript script{"fetch('a', dropout(ones([2000])))\nfetch('b', dropout(ones([2000])))",
                           "ranks: 1\nmicrobatches: 2"};
  const std::vector<double> a = numbers_in(script.fetches()[0]);
  EXPECT_EQ(a, numbers_in(script.fetches()[0]));
  EXPECT_NEAR(share_alike(a, numbers_in(script.fetches()[1])), 0.5, 0.05);
  EXPECT_NEAR(share_alike(a, numbers_in(script.fetches(2)[0])), 0.5, 0.05);
  EXPECT_NEAR(share_alike({a.begin(), a.begin() + 2000}, {a.begin() + 2000, a.end()}), 0.5, 0.05);
}

TEST(Dropout, TheMaskIsTheSameInEveryLayout) {
  const auto script = [](const std::string& x) {
    return GraphScript{
        fmt::format("y = dropout({} * variable('w', [5]), 0.3)\nfetch('y', y)\nminimize(mean(y * y), lr=0.5)",
                    x),
        "ranks: 4\nmicrobatches: 2\nsteps: 2", "[[0, 1], [2, 3]]"};
  };
  const Tensor whole = script("feed('x', [6, 5])").fetches()[0];
  for (const char* layout : {"'S0'", "['S1', 'S0']", "['P', 'S1']"}) {
    const GraphScript split = script(fmt::format("to(feed('x', [6, 5]), {})", layout));
    EXPECT_EQ(split.fetches()[0], whole) << layout;
    EXPECT_EQ(split.objection(), "") << layout;
  }
}

TEST(Dropout, ARecomputedBlockDropsTheSameElements) {
  const auto script = [](const std::string& block) {
    return GraphScript{"x = feed('x', [8, 5], layout='S0') * variable('w', [5])\n" + block +
                           ":\n  y = sin(dropout(x)) * 2\nminimize(mean(y), lr=0.5)",
                       "ranks: 2\nmicrobatches: 2\nsteps: 2"};
  };
  EXPECT_GT(work_per_step(script("with recompute()").job().plan),
            work_per_step(script("if True").job().plan));
  EXPECT_EQ(script("with recompute()").objection(), "");
}

TEST(Dropout, NoRankHoldsMoreThanItsPart) {
  const GraphScript script{"fetch('y', dropout(feed('x', [4096, 4096], layout='S0')))", "ranks: 8"};
  EXPECT_LT(script.peak_bytes(), 2 * 512 * 4096 * 4 + 1000);
}

TEST(Dropout, DoesNotHideASummedLoss) {
  const GraphScript script{"minimize(sum(dropout(feed('x', [4, 3]) * variable('w', [3]))))",
                           "ranks: 1\nmicrobatches: 2"};
  EXPECT_THAT(script.objection(), HasSubstr("micro-batches"));
}

TEST(Dropout, HasItsEdges) {
  EXPECT_THAT(numbers_in(GraphScript{"fetch('y', dropout(ones([2]), 1))"}.fetches()[0]), are_near({0, 0}));
  EXPECT_THAT(numbers_in(GraphScript{"fetch('y', dropout(ones([2]), 1, training=False))"}.fetches()[0]),
              are_near({1, 1}));
  EXPECT_THAT(GraphScript{"dropout(ones([2]), 1.5)"}.refusal(), HasSubstr("from 0 to 1"));
  EXPECT_THAT(GraphScript{"dropout(arange(2))"}.refusal(), HasSubstr("real numbers"));
}

}  // namespace
}  // namespace rehearse::detail
