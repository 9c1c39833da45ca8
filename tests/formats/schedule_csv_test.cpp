#include <gtest/gtest.h>

#include "report/explain/explain.h"
#include "tests/schedules.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

TEST(ScheduleCsv, InfersTheFormTheOwnersAndTheCounts) {
  const Schedule schedule = parse_csv("0F0,0F1,2F0,2F1,2B0,2B1,0B0,0B1\n1F0,,1F1,1B0,1B1\n").schedule;
  EXPECT_TRUE(schedule.is_compute_only);
  EXPECT_EQ(schedule.owners.items, (std::vector{Rank{0}, Rank{1}, Rank{0}}));
  EXPECT_EQ(schedule.microbatches, 2U);
  EXPECT_FALSE(parse_csv("0F0,0B0,0REDUCE_GRAD").schedule.is_compute_only);
  EXPECT_EQ(parse_csv("0F0,0F2000000000,0B0").schedule.microbatches, 1U);
}

TEST(ScheduleCsv, ReadsWhatSpreadsheetsSaveAndWarnsOnlyWherePyTorchRefuses) {
  struct Case {
    std::string bytes;
    std::vector<std::string> warnings;
  };
  const std::string plain = "0F0,(0F1;0B0)OVERLAP_F_B\n1F0,1B0\n";
  std::string utf16 = "\xFF\xFE";
  for (const char character : plain) utf16 += {character, '\0'};
  const std::vector<Case> cases{
      {plain, {}},
      {"0F0,(0F1;0B0)OVERLAP_F_B\r\n1F0,1B0", {}},
      {"\"0F0\" ,\"( 0F1 ; 0B0; )OVERLAP_F_B\",,\n,\t01F0\u00A0, 1B0 \n", {}},
      {"\xEF\xBB\xBF" + plain, {"byte order mark"}},
      {utf16, {"UTF-16"}},
      {"0F0;\"(0F1;0B0)OVERLAP_F_B\"\n1F0;1B0;\n", {"separator"}},
      {"0F0;(0F1;0B0)OVERLAP_F_B\n1F0;1B0\n", {"separator"}},
      {"0F0\t(0F1;0B0)OVERLAP_F_B\n1F0\t\t1B0\n", {"separator"}},
      {"sep=|\n0F0|(0F1;0B0)OVERLAP_F_B\n1F0|1B0\n", {"`sep=`", "separator"}},
      {plain + "\n", {"line without actions"}},
      {",,\n0f0,(0f1;0b0)overlap_f_b\n\n1F0, \"1B0\"\n", {"line without actions", "lower case", "quote"}},
  };
  for (const auto& [bytes, warnings] : cases) {
    SCOPED_TRACE(bytes);
    const ParsedSchedule parsed = parse_csv(bytes);
    EXPECT_EQ(spelt_out(parsed.schedule), "0F0,0F1+0B0\n1F0,1B0\n");
    ASSERT_EQ(parsed.warnings.size(), warnings.size());
    for (std::size_t i = 0; i < warnings.size(); ++i) {
      EXPECT_EQ(parsed.warnings[i].severity, Severity::warning);
      EXPECT_NE(explain(parsed.warnings[i]).message.find(warnings[i]), std::string::npos);
    }
  }
}

TEST(ScheduleCsv, WarnsOfBlankCellsOnlyInTheFormThatForbidsThem) {
  EXPECT_TRUE(parse_csv("0UNSHARD3,0F0,0B0,0REDUCE_GRAD").warnings.empty());
  const std::vector<Finding> warnings = parse_csv("0F0,,0B0,0REDUCE_GRAD,").warnings;
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_EQ(explain(warnings[0]).labels[0].place.location, (Location{1, 5, 1}));
}

TEST(ScheduleCsv, LocatesActionsInCharacters) {
  const Row row = parse_csv("\n\u00A00F0,\"(0F1; 0B10)OVERLAP_F_B\"").schedule.rows[Rank{0}];
  EXPECT_EQ(row[0].location, (Location{2, 2, 3}));
  EXPECT_EQ(row[1].location, (Location{2, 8, 3}));
  EXPECT_EQ(row[2].location, (Location{2, 13, 4}));
}

TEST(ScheduleCsv, RefusesWhatItCannotReadSafely) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n,\n", "s.csv:1:1: the file has no actions"},
      {"My schedule\n0F0,0B0", "s.csv:1:1: `My schedule` is not an action"},
      {"0,1\n0F0,0B0", "s.csv:1:1: `0` is not an action"},
      {"0F0,0B0junk", "s.csv:1:5: `0B0junk` has `junk` after its action"},
      {"0F0;0F1,0B0", "s.csv:1:1: `0F0;0F1` has `;0F1` after its action"},
      {"0F0,0F-1", "s.csv:1:5: `0F-1` needs a micro-batch number"},
      {"0F0,0BW0", "s.csv:1:5: `0BW0` has the old spelling"},
      {"0F0,0F1,0B0,0B1,0W0,0W1", "s.csv:1:9: `0B0` has the old spelling of I"},
      {"0F0,0SENDF0", "s.csv:1:5: unknown action `SENDF`"},
      {"0F99999999999", "s.csv:1:1: `0F99999999999` has a number that is too large"},
      {"0F0,(0F1,0B0)OVERLAP_F_B", "s.csv:1:5: `(0F1` is not an overlap"},
      {"()OVERLAP_F_B", "s.csv:1:1: `()OVERLAP_F_B` is not an overlap"},
      {"0F0,\"0B0", "s.csv:1:5: this quote is not closed"},
      {"\"0F0\"0B0", "s.csv:1:6: `0B0` follows the cell's closing quote"},
      {"0F0\n1F0,0B0", "s.csv:2:5: `0B0` puts stage 0 on rank 1, but `0F0` on line 1 puts it on rank 0"},
      {"0F0,2000000000F0", "s.csv:1:5: `2000000000F0` names stage 2000000000, but no row has stage 1"},
  };
  for (const auto& test : cases) {
    EXPECT_EQ(refusal_of([&] { parse_csv(test.first); }).substr(0, test.second.size()), test.second);
  }
}

TEST(ScheduleCsv, RefusesPastTheLimits) {
  Limits limits;
  limits.ranks.most = 1;
  limits.tasks.most = 2;
  EXPECT_EQ(refusal_of([&] { parse_csv("0F0\n1F0", limits); }),
            "s.csv:2:1: " + limits.ranks.refusal("the schedule"));
  EXPECT_EQ(refusal_of([&] { parse_csv("0F0,0B0,0F1", limits); }),
            "s.csv:1:9: " + limits.tasks.refusal("the schedule"));
}

TEST(ScheduleCsv, FollowsTheOptions) {
  const Scratch scratch;
  const std::string compute = scratch.write("compute.csv", "0F0,0B0\n");
  const std::string comms = scratch.write("comms.csv", "0F0,0B0,0REDUCE_GRAD\n");
  EXPECT_EQ(read_schedule(compute, {}).backend, Backend::nccl);
  EXPECT_EQ(read_schedule(compute, {.implied_transfers_are_free = true}).backend, Backend::gloo);
  EXPECT_EQ(read_schedule(comms, {.implied_transfers_are_free = true}).backend, Backend::nccl);
  const Scenario on_mpi =
      read_schedule(compute, {.backend = Backend::mpi, .implied_transfers_are_free = true});
  EXPECT_EQ(on_mpi.lower({}).plan.world().backend, Backend::mpi);
  EXPECT_EQ(refusal_of([&] {
              read_schedule(compute, {.params = {{"m", "4"}}});
            }),
            compute + ": a schedule has no parameters, so `m` cannot be set");
}

}  // namespace
}  // namespace rehearse::detail
