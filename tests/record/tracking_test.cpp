#include <array>

#include "base/random.h"
#include "record/gpu/marks.h"
#include "record/log/observations.h"
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

TEST(ByteMarks, AgreeWithOneMarkForEachByte) {
  std::array<std::uint64_t, 64> plain{};
  gpu::ByteMarks marks;
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::uintptr_t length = 1 + random.below(16);
    const std::uintptr_t to = random.below(48);
    const std::uintptr_t from = random.below(48);
    const std::uint64_t mark = random.below(4);
    const bool copies = mark == 3;
    copies ? marks.copy(to, {from, from + length}) : marks.set({to, to + length}, mark);
    const auto before = plain;
    for (std::size_t i = 0; i < length; ++i) plain[to + i] = copies ? before[from + i] : mark;
    std::array<std::uint64_t, 64> listed{};
    for (const gpu::ByteMarks::Run& run : marks.runs_in({0, 64})) {
      for (std::size_t i = run.first; i < run.end; ++i) listed[i] = run.mark;
    }
    ASSERT_EQ(listed, plain) << round;
    ASSERT_EQ(marks.has_any({from, from + 1}), plain[from] != 0) << round;
  }
}

TEST(Observations, UnwrittenMemoryIsAFaultUnlessSomethingWasNotRecorded) {
  const auto log_with = [](bool has_gap) {
    return log_of([&](TestRank& own) {
      own.meet();
      own.add(UnwrittenUse{line(2), line(5 + own.rank), UnwrittenSink::gradient, "w"});
      if (has_gap && own.rank == 1) own.add(Gap{line(3), Gap::Cause::unrecorded, "a kernel"});
    });
  };
  EXPECT_EQ(verdict_of_log_alone(log_with(false)), "violated wrong_value 2 5");
  EXPECT_EQ(summary_of(check_log(log_with(true))), "inconclusive");
}

TEST(Observations, ACallThatOneRankMadeHasRun) {
  const Result result = check_log(log_of([](TestRank& own) {
    own.meet();
    own.add(CallSite{line(1), own.rank == 0});
    own.add(CallSite{line(4), false});
  }));
  EXPECT_THAT(result.notes,
              testing::ElementsAre("no rank made the call at train.py:4, so it was not checked"));
}

TEST(Observations, AValueIsOwnUnlessEveryRankReadsItSomewhere) {
  std::istringstream log(log_of(
      [](TestRank& own) {
        own.add(Decision{line(1 + own.rank), line(1), 7});
        own.add(Decision{line(6), line(5), 100 + own.rank / 2});
      },
      {.ranks = 4}));
  const std::vector<OwnBranch> branches = branching_in(log, "job.calls", {}).own_branches;
  ASSERT_EQ(branches.size(), 1U);
  EXPECT_EQ(branches[0].place.location.line, 6U);
  ASSERT_EQ(branches[0].values.size(), 2U);
  EXPECT_EQ(branches[0].values[1].ranks, (std::vector{Rank{2}, Rank{3}}));
}

}  // namespace
}  // namespace rehearse::detail::call_log
