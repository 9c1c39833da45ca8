// Orders forced on real ranks, and what real runs leave behind.
#include <gmock/gmock.h>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

TEST(ForcedReplay, RepeatsACounterexampleOnRealRanks) {
  for (const char* name : {"programs/exchange.yaml", "programs/missing_record_stream.yaml",
                           "bugs/finish_before_input.yaml", "search/two_groups_at_once.yaml"}) {
    const Scratch scratch;
    const std::string trace = scratch.path("found.trace");
    rehearse({"check", sample(name), "--trace", trace});
    Json simulated = json_from({REHEARSE_PROGRAM, "replay", trace});
    Json real = json_from({REHEARSE_PROGRAM, "replay", trace, "--real", "--timeout", "1"});
    EXPECT_EQ(real["digest"], simulated["digest"]) << name << real;
    EXPECT_EQ(real["findings"][0]["message"], simulated["findings"][0]["message"]) << name;
  }
}

TEST(ForcedReplay, ShowsTheWrongNumbersOfARace) {
  const Scratch scratch;
  const std::string trace = scratch.path("race.trace");
  rehearse({"check", sample("programs/staging_buffer_refilled_early.yaml"), "--trace", trace});
  EXPECT_THAT(outcome_of(mpirun({"-n", "1", REHEARSE_PROGRAM, "replay", trace, "--real"})).out,
              HasSubstr("differ"));
}

TEST(TickBugs, FailUnderMpirunAndReplay) {
  for (const char* name : {"bugs/output_before_launch.yaml", "bugs/finish_before_input.yaml"}) {
    const Scratch scratch;
    const std::string trace = scratch.path("real.trace");
    Json real = json_from(mpirun({"-n", "2", REHEARSE_PROGRAM, "run", sample(name), "--fault",
                                  "late_host:rank=1,delay=5", "--trace", trace}));
    EXPECT_EQ(real["findings"][0]["kind"], "tick_order") << real;
    EXPECT_EQ(json_from({REHEARSE_PROGRAM, "replay", trace})["digest"], real["digest"]);
  }
}

TEST(RealFaults, ADelayChangesTheOrderAndIsNoHang) {
  const Scratch scratch;
  const std::string file = scratch.write(
      "two.yaml", "version: 1\nranks: 1\nprogram: |\n  compute('F')\n  with stream('side'): compute('G')\n");
  const std::string trace = scratch.path("late.trace");
  EXPECT_EQ(outcome_of(
                run(file, {"--fault", "stall:rank=0,task=F,delay=100", "--timeout", "0.5", "--trace", trace}))
                .status,
            0);
  EXPECT_THAT(json_from({REHEARSE_PROGRAM, "replay", trace, "--step"})["events"][0].get<std::string>(),
              HasSubstr("`G`"));
}

TEST(RealFaults, ACrashIsBlamedOnItsRank) {
  Json result = json_from(
      run(sample("schedules/zbv_4_ranks.csv"), {"--fault", "crash:rank=2,task=2F3", "--timeout", "1"}));
  EXPECT_EQ(result["findings"][0]["culprits"], Json::array({2})) << result;
}

TEST(CrashLogOfARun, ShowsWhoWasKilledAndWhoWaited) {
  const Scratch scratch;
  const std::string file = scratch.write(
      "slow.yaml",
      "version: 1\nranks: 3\nprogram: |\n  barrier()\n  compute('F', cost=600 * (rank == 0))\n  barrier()\n");
  const std::string trace = scratch.path("killed.trace");
  Launch launch(mpirun(
      {"-n", "3", REHEARSE_PROGRAM, "run", file, "--time-unit", "1", "--timeout", "600", "--trace", trace}));
  ASSERT_TRUE(eventually([&] {
    return rehearse({"replay", trace, "--until", "rank 0's kernel `F`"}).status == 3;
  }));
  kill(launch.processes("OMPI_COMM_WORLD_RANK=0").at(0), SIGKILL);
  EXPECT_NE(launch.finish().status, 0);
  Json finding = json_from({REHEARSE_PROGRAM, "replay", trace})["findings"][0];
  EXPECT_EQ(finding["message"],
            "rank 0 was killed in its kernel `F` (line 5), and ranks 1 and 2 wait for it");
  EXPECT_EQ(finding["culprits"], Json::array({0}));

  std::filesystem::resize_file(trace, std::filesystem::file_size(trace) - 1);
  EXPECT_THAT(rehearse({"replay", trace}).err, HasSubstr("should have"));
}

TEST(RealFuzz, GeneratedCasesPassInOneMpirun) {
  Json summary = json_from(mpirun({"-n", "3", REHEARSE_PROGRAM, "fuzz", "--real", "--runs", "40"}));
  EXPECT_EQ(summary["verdict"], "passed") << summary;
  EXPECT_EQ(summary["runs"], 40);
}

TEST(RealFuzz, RunsTheVariantsThatHaveAsManyRanksAsTheFile) {
  Json ring =
      json_from({REHEARSE_PROGRAM, "fuzz", "--real", "--runs", "12", sample("patterns/ring_attention.yaml")});
  EXPECT_EQ(ring["verdict"], "passed") << ring;
  EXPECT_GT(ring["variants"]["passed"], 1);
  EXPECT_GT(ring["variants"]["refused"], 1);
  Json crossed = json_from({REHEARSE_PROGRAM, "fuzz", "--real", sample("tasks/crossed_inputs.yaml")});
  EXPECT_EQ(crossed["failure"]["changes"], Json::array({"crossed=1"})) << crossed;
}

}  // namespace
}  // namespace rehearse::detail
