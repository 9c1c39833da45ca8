#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const End key_error{line(7), End::How::raised, "KeyError: 'x'"};

TEST(LogEndings, ACrashIsTheOnlyFindingOfTheRanksThatWaitForIt) {
  for (const End& waiter : {End{.how = End::How::stuck},
                            End{line(1), End::How::raised, "RuntimeError: Connection closed by peer"}}) {
    const std::string log = log_of(
        [&](TestRank& own) {
          // Rank 2 waits for rank 1, which waits for rank 0.
          if (own.rank > 0) own.message(1, Direction::receive, own.rank - 1, floats(0, 4));
          own.end = own.rank == 0 ? key_error : waiter;
        },
        {.ranks = 3});
    EXPECT_EQ(verdict_of_log_alone(log), "violated crash 7");
    EXPECT_EQ(check_log(log).findings[0].culprits, std::vector{Rank{0}});
    EXPECT_EQ(first_finding_in(log).message, "rank 0 raises KeyError: 'x'");
  }
}

TEST(LogEndings, LosingAPeerThatHasFinishedIsAHang) {
  EXPECT_EQ(verdict_on(log_of([](TestRank& own) {
              if (own.rank == 0) return;
              own.all_reduce(1, floats(0, 4));
              own.end = {line(1), End::How::raised, "Connection reset by peer"};
            })),
            "violated hang 1");
}

TEST(LogEndings, ARankThatIsKilledIsPlacedAtItsLastAction) {
  EXPECT_EQ(verdict_of_log_alone(log_of([](TestRank& own) {
              own.all_reduce(4, floats(0, 4));
              own.end = {.how = End::How::died, .detail = "Segmentation fault"};
            })),
            "violated crash 4");
}

TEST(LogEndings, ARankThatTheMachineKillsIsNoFaultOfTheProgram) {
  const Result result = check_log(log_of([](TestRank& own) {
    own.all_reduce(4, floats(0, 4));
    if (own.rank == 1) own.end = {.how = End::How::died, .detail = "Killed"};
  }));
  EXPECT_EQ(summary_of(result), "inconclusive");
  EXPECT_THAT(notes_of(result), testing::Contains(testing::HasSubstr("rank 1 got SIGKILL")));
}

TEST(LogEndings, ACauseComesBeforeItsCrashOrInsteadOfIt) {
  EXPECT_EQ(summary_of(check_log(log_of([](TestRank& own) {
              own.all_reduce(1, floats(0, 4 + own.rank));
              own.end = key_error;
            }))),
            "violated mismatch 1");
  EXPECT_EQ(summary_of(check_log(log_of([](TestRank& own) {
              own.all_reduce(1, floats(0, 4), Manner::asynchronous);
              own.write(2, floats(0, 4));
              own.end = key_error;
            }))),
            "violated race 1 2 crash 7");
}

TEST(LogEndings, WhatCannotBeSeenMakesNoCrashAndNoHang) {
  for (const std::uint32_t blind : {0U, 1U}) {
    const std::string log = log_of([&](TestRank& own) {
      if (own.rank == 0) own.all_reduce(1, floats(0, 4));
      if (own.rank == blind) own.add(Gap{line(2), Gap::Cause::unrecorded, "a kernel"});
      own.end = own.rank == 1 ? key_error : End{.how = End::How::stuck};
    });
    EXPECT_EQ(verdict_on(log), "inconclusive");
    EXPECT_THAT(check_log(log).notes, Contains("rank 1 raised `KeyError: 'x'` at train.py:7"));
  }
}

TEST(LogEndings, NothingIsMadeOfWhatFollowsARelease) {
  const auto go_astray = [](TestRank& own) {
    own.add(Gap{});
    own.write(3, floats(8, 4), TestRank::side);
    own.write(4, floats(8, 4));
    own.all_reduce(5, floats(12, 1 + own.rank));
    own.message(6, Direction::receive, 1 - own.rank, floats(0, 4));
    own.end = key_error;
  };
  EXPECT_EQ(verdict_on(log_of(go_astray)), "inconclusive");
  EXPECT_EQ(verdict_on(log_of([&](TestRank& own) {
              own.message(1, Direction::receive, 1 - own.rank, floats(0, 4));
              own.add(Gap{});
              own.message(2, Direction::send, 1 - own.rank, floats(4, 4));
              go_astray(own);
            })),
            "violated hang 1 2");
}

TEST(LogEndings, AFullDeviceNamesWhatHeldIt) {
  constexpr std::uint64_t gibibyte = 1U << 30U;
  const auto log_ending = [&](const End& end) {
    return log_of([&](TestRank& own) {
      own.meet();
      const std::uint32_t layer = own.below(2, "torch/nn/functional.py", "linear", 100);
      own.add(OutOfMemory{line(5),
                          gibibyte,
                          40 * gibibyte,
                          79 * gibibyte / 2,
                          {{line(2), 30, 20 * gibibyte}, {line(layer), 2, 10 * gibibyte}}});
      own.end = end;
    });
  };
  EXPECT_EQ(verdict_of_log_alone(log_ending(key_error)), "violated memory 5");
  const Explanation told = first_finding_in(log_ending(key_error));
  EXPECT_THAT(told.message, HasSubstr("asks for 1.00 GiB, with 39.50 GiB of 40.00 GiB taken"));
  EXPECT_THAT(told.reasons, ElementsAre("30.00 GiB are in 32 tensors made at train.py:2"));
  EXPECT_EQ(verdict_on(log_ending({})), "proved");
}

TEST(LogEndings, AReplacementIsSaidOnceAndKeepsTheProof) {
  const Result result = check_log(log_of([](TestRank& own) {
    own.add(Replacement{"inductor", "aot_eager"});
    own.meet();
  }));
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_THAT(result.notes, ElementsAre("aot_eager ran in place of inductor"));
}

}  // namespace
}  // namespace rehearse::detail::call_log
