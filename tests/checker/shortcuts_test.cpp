// Each shortcut of `check` is really taken, and gives what the long way does.
#include <gmock/gmock.h>

#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

using Told = std::set<std::pair<Model, std::string>>;

void add_what_is_told(Told& told, const Result& result) {
  for (const Finding& finding : result.findings) {
    for (const Model model : finding.under) told.emplace(model, explain(finding).message);
  }
}

// A model that is checked alone has nothing to share with another.
Shortcuts shortcuts_that_change_nothing(const std::string& text) {
  const Scenario scenario = scenario_of(text);
  const std::vector<Assumption> all{{Model::unbuffered}, {Model::buffered}, {Model::fused_batches}};
  Told apart;
  for (const Assumption& assumption : all) {
    const Result alone = check(scenario, {{assumption}}).result;
    const Shortcuts& taken = alone.checked.shortcuts;
    EXPECT_EQ(taken.buffered_skipped + taken.fused_skipped + taken.values_reused, 0);
    add_what_is_told(apart, alone);
  }
  const Result result = check(scenario, {all}).result;
  Told together;
  add_what_is_told(together, result);
  EXPECT_EQ(together, apart);
  EXPECT_FALSE(together.empty());
  return result.checked.shortcuts;
}

std::string wrong_sum_after(const std::string& line) {
  return "ranks: 2\nprogram: |\n  x = feed(f'x{rank}')\n  " + line +
         "\n  all_reduce(x)\n  fetch('y', x)\nreference: |\n  fetch('y', feed('x0'))\n";
}

TEST(Shortcuts, APlainJobIsRunOnce) {
  const Shortcuts taken = shortcuts_that_change_nothing(wrong_sum_after("pass"));
  EXPECT_EQ(taken.buffered_skipped, 1);
  EXPECT_EQ(taken.fused_skipped, 1);
  EXPECT_EQ(taken.race_searches_skipped, 1);
}

TEST(Shortcuts, ABatchGetsARunOfItsOwnButNoValues) {
  const Shortcuts taken = shortcuts_that_change_nothing(
      wrong_sum_after("with batch() as b: isend(zeros(), 1 - rank); irecv(empty(), 1 - rank)"));
  EXPECT_EQ(taken.fused_skipped, 0);
  EXPECT_EQ(taken.values_reused, 1);
}

TEST(Shortcuts, AHangIsRunAgainWithBuffering) {
  const Shortcuts taken =
      shortcuts_that_change_nothing(wrong_sum_after("send(x, 1 - rank); recv(empty(), 1 - rank)"));
  EXPECT_EQ(taken.buffered_skipped, 0);
  EXPECT_EQ(taken.fused_skipped, 1);
}

// Rank 1's send finishes after rank 0's kernel only if it is not buffered.
TEST(Shortcuts, AnOrderThatCrossesRanksIsSearchedAgainWithBuffering) {
  const Shortcuts taken = shortcuts_that_change_nothing(R"(ranks: 2
groups: {back: [0, 1]}
program: |
  if rank == 0:
      x = compute("F")
      recv(empty(), 1)
      with stream("side"):
          recv(empty(), 1, group="back")
          compute("G", x)
  else:
      send(zeros(), 0)
      send(zeros(), 0, group="back")
)");
  EXPECT_EQ(taken.buffered_skipped, 0);
  EXPECT_EQ(taken.race_searches_skipped, 0);
}

TEST(Shortcuts, PicksThatNoOtherRankCanTellApartAddUp) {
  const std::string program =
      "ranks: 4\nprogram: |\n  for name in any_order(['F', 'G', 'H']): compute(name)\n  ";
  const Result merged = checked(program + "barrier()\n");
  EXPECT_EQ(merged.verdict, Verdict::proved);
  EXPECT_EQ(merged.checked.pick_combinations, 6);
  EXPECT_THAT(merged.remarks, testing::Contains(testing::VariantWith<remarks::PicksMerged>(testing::_)));
  // The survey gives all ranks the same picks, so only another combination shows this.
  EXPECT_THAT(error_kinds(checked(program + "all_reduce(zeros(choose([1, 2])))\n")),
              testing::ElementsAre(Kind::mismatch));
}

}  // namespace
}  // namespace rehearse::detail
