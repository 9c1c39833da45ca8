#include <gmock/gmock.h>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

const std::string cached_pipeline = sample("graphs/pipeline.yaml");

TEST(GraphFile, CommandsShareAPlanAndSayWhetherTheyLoadedIt) {
  const Scratch scratch;
  const Words cache{"--graph-file", scratch.path("g")};
  const Words sim{REHEARSE_PROGRAM, "sim", cached_pipeline};
  EXPECT_EQ(json_from(run(cached_pipeline, cache))["plan_cache"], "miss");
  for (const Words& words : {run(cached_pipeline), sim, Words{REHEARSE_PROGRAM, "check", cached_pipeline}}) {
    const Json result = json_from(words + cache);
    EXPECT_EQ(result["plan_cache"], "hit");
    EXPECT_THAT(result["verdict"], testing::AnyOf("passed", "proved"));
  }
  EXPECT_EQ(json_from(sim + cache)["digest"], json_from(sim)["digest"]);
  EXPECT_FALSE(json_from(sim).contains("plan_cache"));
}

const std::string cached_pair =
    "version: 1\nranks: 2\ngraph: |\n  with placement([0, 1]): fetch('y', feed('x', [4], layout='S0'))\n";

TEST(GraphFile, AScenarioNamesItsOwnAndItsDeviceRetargetsOnlyALoadedPlan) {
  const Scratch scratch;
  const std::string file =
      scratch.write("a.yaml", cached_pair + "graph_file: plans/a\ngraph_file_device: cpu\n");
  EXPECT_EQ(json_from(run(file, {"--graph-file-device", "cuda"}))["verdict"], "passed");
  EXPECT_FALSE(std::filesystem::is_empty(scratch.path("plans")));
  const Json retargeted = json_from(run(file, {"--device", "cuda"}));
  EXPECT_EQ(retargeted["verdict"], "passed");
  EXPECT_THAT(retargeted["notes"].dump(), testing::HasSubstr(", for cpu"));
}

TEST(GraphFile, ItsDeviceIsRefusedWithoutIt) {
  const Outcome outcome = outcome_of(run(cached_pipeline, {"--graph-file-device", "cuda"}));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::HasSubstr("no graph file"));
}

TEST(GraphFile, RanksFollowTheLeaderWhateverTheirOwnDiskHolds) {
  const Scratch scratch;
  const std::string file = scratch.write("a.yaml", cached_pair);
  const auto rank = [&](const std::string& stem) {
    return Words{"-n", "1"} + run(file, {"--graph-file", scratch.path(stem), "--json"});
  };
  for (const std::string expected : {"miss", "hit"}) {
    const Outcome outcome = outcome_of(mpirun(rank("g") + Words{":"} + rank("elsewhere/g")));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(Json::parse(outcome.out)["plan_cache"], expected);
  }
  EXPECT_FALSE(std::filesystem::exists(scratch.path("elsewhere")));
}

}  // namespace
}  // namespace rehearse::detail
