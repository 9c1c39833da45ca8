#include "fuzz/properties.h"

#include <gmock/gmock.h>

#include "commands/fuzz.h"
#include "fuzz/cases.h"
#include "fuzz/explorer.h"
#include "graph/operators.h"
#include "report/json.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

TEST(Fuzz, EveryPropertyIsPutToTheTestAndHolds) {
  const FuzzSummary summary = fuzz({.budget = {.runs = 280}, .seed = 1});
  EXPECT_FALSE(summary.failure) << as_text(summary, {});
  EXPECT_EQ(summary.properties.size(), 18);
  for (const auto& [property, count] : summary.properties) EXPECT_GE(count, 5) << property;
}

TEST(Fuzz, TheThreadsChangeNothing) {
  const auto with = [](std::uint32_t threads) { return as_json(fuzz({.budget = {.runs = 30}}, threads)); };
  EXPECT_EQ(with(1), with(3));
}

TEST(Fuzz, CasesHaveEveryKindOfFaultThatTheExplorerKnows) {
  std::map<Kind, int> seen;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const std::string text = (seed % 2 == 0 ? program_case : wiring_case)(recipe_for(seed), {}).text;
    const auto found = explore_every_order(job_of(text.substr(text.find('\n'))), Model::unbuffered, 500);
    for (const Kind kind : found ? found->faults : std::set<Kind>{}) ++seen[kind];
  }
  for (const Kind kind : {Kind::hang, Kind::race, Kind::tick_order})
    EXPECT_GT(seen[kind], 0) << name_of(kind);
}

TEST(Fuzz, AWrongJobThatIsCalledRightIsABreach) {
  Tally tally;
  const auto breach =
      first_breach(scenario_of("ranks: 2\nprogram: recv(empty(), 1 - rank)\n"), true, 0, tally);
  EXPECT_EQ(breach.value().property, "a right job is proved");
}

TEST(Fuzz, RecipesShrinkToTheFewestSteps) {
  const auto sends = [](const Recipe& recipe) {
    return program_case(recipe, {}).text.find("send(") != std::string::npos;
  };
  std::uint64_t seed = 0;
  while (recipe_for(seed).steps.size() < 8 || !sends(recipe_for(seed))) ++seed;
  EXPECT_EQ(simplest_recipe_for(seed, sends).steps.size(), 1);
}

TEST(Fuzz, VariantsFindALayoutRuleThatOnlySomePlacementsBreak) {
  OperatorDefinition careless = definition_of("softmax");
  careless.name = "careless_softmax";
  careless.layouts = [](const TypedOperator&, std::int64_t) {
    return std::vector<AxisSignature>{{{AxisLayout::split(1)}, AxisLayout::split(1)}};
  };
  register_operator(careless);
  const std::string text =
      "ranks: 1\ngraph: |\n  with placement([0]): fetch('y', careless_softmax(feed('x', [40, 50])))\n";
  ASSERT_EQ(checked(text).verdict, Verdict::proved);

  const Scratch scratch;
  const FuzzSummary summary = fuzz({.path = scratch.write("own.yaml", "version: 1\n" + text),
                                    .budget = {.runs = 60},
                                    .shrink_path = scratch.path("found.yaml")});
  ASSERT_TRUE(summary.failure);
  EXPECT_EQ(error_kinds(outcome_of(read_scenario(summary.failure->path, {})).result),
            std::set{Kind::wrong_value});
}

// What fuzzing has found.

TEST(Found, AFirstContactOfOneMessageHasAName) {
  const Result result =
      checked("ranks: 2\ntasks: task('t', 0, does=recv(None, 1, traffic='first_contact'))\n");
  EXPECT_THAT(explain(result.findings.at(0)).message, HasSubstr("first contact with 1"));
}

TEST(Found, AMisreadingIsFollowedBackFromAnyPartOfAFetch) {
  const Result result = checked(R"(ranks: 1
program: |
  wrong = compute("K", feed("b"))
  fetch("y", concat(feed("b"), wrong))
reference: fetch("y", concat(feed("a"), compute("K", feed("a"))))
)");
  EXPECT_THAT(explain(result.findings.at(0)).message, HasSubstr("kernel `K`"));
}

}  // namespace
}  // namespace rehearse::detail
