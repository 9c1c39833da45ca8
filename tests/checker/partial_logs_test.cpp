// Plans that are records of a real program, and may stop before it would have.
#include <gmock/gmock.h>

#include "sim/schedulers/depth_first.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

Job ending_early(const std::string& program, Rank rank, Extent extent) {
  Job job = job_of("ranks: 3\nbackend: mpi\nprogram: |\n  " + program + "\n");
  job.plan.ranks[rank].extent = extent;
  return job;
}

Result with_cut_off(const std::string& program, std::uint32_t rank) {
  return checked(ending_early(program, Rank{rank}, Extent::cut_off));
}

TEST(CutOffLog, MayStillHaveTheCallThatOthersWaitFor) {
  for (const std::string program :
       {"if rank == 0: recv(empty(), 2)", "if rank == 0: send(zeros(), 2)", "if rank < 2: barrier()",
        "if rank < 2: broadcast(zeros(), 0)", "barrier()"}) {
    const Result result = with_cut_off(program, 2);
    EXPECT_THAT(result.findings, testing::IsEmpty()) << program;
    EXPECT_EQ(result.verdict, Verdict::inconclusive) << program;
    EXPECT_THAT(result.gaps, testing::ElementsAre(Gap(gaps::LogsStopEarly{false, {Rank{2}}})));
  }
}

TEST(CutOffLog, ExcusesNoOtherRank) {
  const Result result = with_cut_off("if rank == 0: barrier()", 2);
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_THAT(cause_if<causes::MissingPartner>(result.findings[0])->absent, testing::ElementsAre(Rank{1}));
  EXPECT_THAT(error_kinds(with_cut_off("if rank == 0: send(zeros(), 1)", 2)),
              testing::ElementsAre(Kind::mismatch, Kind::hang));
}

TEST(CutOffLog, HidesNoMismatch) {
  EXPECT_THAT(error_kinds(with_cut_off("if rank < 2: all_reduce(zeros(1 + rank))", 2)),
              testing::ElementsAre(Kind::mismatch));
}

TEST(CutOffLog, HidesNoCycleThroughACollectiveThatItLacks) {
  const Result result = with_cut_off(
      "if rank == 0: barrier(); send(zeros(), 1)\n  if rank == 1: recv(empty(), 0); barrier()", 2);
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_TRUE(cause_if<causes::WaitCycle>(result.findings[0]));
  EXPECT_THAT(result.findings[0].culprits, testing::ElementsAre(Rank{0}, Rank{1}));
}

TEST(DeadRank, HangsThoseThatWaitForItAndIsNeverProved) {
  EXPECT_THAT(error_kinds(checked(ending_early("if rank < 2: barrier()", Rank{2}, Extent::died))),
              testing::ElementsAre(Kind::hang));
  EXPECT_EQ(checked(ending_early("barrier()", Rank{2}, Extent::died)).verdict, Verdict::inconclusive);
}

TEST(Wildcard, IsNeitherProvedNorPassed) {
  Job job = ending_early("if rank == 0: recv(empty(), 1)\n  if rank == 1: send(zeros(), 0)", Rank{0},
                         Extent::whole);
  EXPECT_EQ(checked(job).verdict, Verdict::proved);
  job.plan.ranks[Rank{0}].messages[0].rules.is_wildcard = true;
  EXPECT_THAT(notes_of(checked(job)),
              testing::ElementsAre(testing::HasSubstr("only the pairing that was seen")));

  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  DepthFirstScheduler scheduler;
  EXPECT_EQ(
      judge_run(job, prepared, joins, simulate(prepared, joins, scheduler), Severity::error, {}).verdict,
      Verdict::inconclusive);
}

}  // namespace
}  // namespace rehearse::detail
