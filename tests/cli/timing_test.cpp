// `sim` with clusters, costs and several files, and `calibrate`, as a user would run them.
#include <gmock/gmock.h>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

const std::string stored_cluster = REHEARSE_SOURCE_DIR "/tests/stored/pod_v1.cluster";
const std::string two_stages = sample("schedules/1f1b_2_ranks.csv");

Json sim_json(const Words& arguments) { return json_from(Words{REHEARSE_PROGRAM, "sim"} + arguments); }

TEST(Sim, ReportsTheCriticalPathInTheUnitOfItsTimes) {
  const Json costs = sim_json({two_stages, "--cost", "transfer=0.5"});
  EXPECT_EQ(costs["unit"], "cost");
  EXPECT_EQ(costs["critical_path"]["compute"], 15);
  EXPECT_EQ(costs["critical_path"]["transfer"], 2);
  EXPECT_EQ(costs["critical_path"]["legs"][1],
            Json::parse(R"({"kind": "transfer", "rank": 0, "start": 1, "end": 1.5, "tasks": 1,
                            "first": "`0SEND_F0`", "last": "`0SEND_F0`"})"));
  // 15 units of 2 ms, and four transfers of 2 us and 100 MB at 200 GB/s.
  const Words timed{two_stages, "--cluster", stored_cluster, "--cost", "bytes=100MB"};
  EXPECT_EQ(sim_json(timed)["unit"], "seconds");
  EXPECT_THAT(rehearse(Words{"sim"} + timed).out, HasSubstr("makespan: 32.008 ms\n"));
  EXPECT_THAT(rehearse(Words{"sim", "--time-unit", "1"} + timed).out,
              HasSubstr("critical path: 15 s in compute, 2.008 ms in transfers"));
}

TEST(Sim, AClusterFileTimesAModelAndOverridesAScenario) {
  const Json model = sim_json({sample("models/residual_net"), "--cluster", stored_cluster});
  EXPECT_GT(model["critical_path"]["compute"], 0);
  EXPECT_LT(model["critical_path"]["compute"], 1e-6);
  const Scratch scratch;
  const std::string own = scratch.write("own.yaml", R"(version: 1
ranks: 2
cluster: {nodes: 1, devices_per_node: 1, compute_rate: 1 FLOP/s}
program: compute("F")
)");
  EXPECT_EQ(rehearse({"sim", own}).status, 2);
  EXPECT_EQ(sim_json({own, "--cluster", stored_cluster})["makespan"], 2e-3);
}

TEST(Sim, ComparesSeveralFilesAndGivesTheWorstVerdict) {
  const Scratch scratch;
  const std::string serial =
      scratch.write("serial.csv", "0F0,0B0,0F1,0B1,0F2,0B2,0F3,0B3\n1F0,1B0,1F1,1B1,1F2,1B2,1F3,1B3\n");
  const Json both = sim_json({serial, two_stages});
  EXPECT_EQ(both["verdict"], "passed");
  EXPECT_EQ(both["files"][0]["file"], serial);
  EXPECT_EQ(both["files"][0]["result"]["makespan"], 4 * 6);
  EXPECT_EQ(both["files"][1]["result"], sim_json({two_stages}));
  const Outcome table = rehearse({"sim", serial, two_stages, sample("programs/exchange.yaml")});
  EXPECT_EQ(table.status, 1);
  EXPECT_THAT(table.out, testing::ContainsRegex("serial.csv +2 +24 +1.60 +0 +50.0% +1 "));
  EXPECT_THAT(table.out, testing::ContainsRegex("exchange.yaml +2 +1 +- +- .*violated hang"));
}

TEST(Sim, MistakesAboutTimeExitTwoAndSayWhy) {
  const Scratch scratch;
  const std::string copy = scratch.write("copy.cluster", contents_of(stored_cluster));
  for (const auto& [words, cause] : std::map<Words, std::string>{
           {{"--cost", "F"}, "`F=1,B=2.5`"},
           {{"--cost", "F=-1"}, "from 0 to 1e15"},
           {{"--cost", "F=nan"}, "from 0 to 1e15"},
           {{"--cost", "transfers=1"}, "did you mean `transfer`"},
           {{"--cost", "B=1,W=2"}, "give both I and W"},
           {{"--cost", "bytes=1MB"}, "--cluster"},
           {{"--cost", "bytes=1MB", "--time-unit", "1"}, "--cluster"},
           {{sample("programs/exchange.yaml"), "--cost", "F=1"}, "exchange.yaml: --cost applies only"},
           {{two_stages, "--timeline"}, "--timeline needs one file"},
           {{"--cluster", "missing.cluster"}, "No such file"},
           {{"--cluster", scratch.write("empty", "")}, "`version` and `cluster`"},
           {{"--cluster", scratch.write("newer", "version: 2\nracks: 4\n")},
            "newer:1:10: unknown version `2`"},
           {{"--cluster", copy, "--trace", copy}, "would destroy"}}) {
    const Outcome outcome = rehearse(Words{"sim", two_stages} + words);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST(Calibrate, WritesAClusterThatSimReads) {
  const Scratch scratch;
  const std::string file = scratch.path("here.cluster");
  EXPECT_THAT(rehearse({"calibrate", file}).err, HasSubstr("takes no file"));
  const Outcome outcome = rehearse({"calibrate", "--out", file});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, contents_of(file));
  const Json path = sim_json({sample("graphs/tensor_parallel.yaml"), "--cluster", file})["critical_path"];
  EXPECT_GT(path["compute"], 0);
  EXPECT_GT(path["transfer"], 0);
}

}  // namespace
}  // namespace rehearse::detail
