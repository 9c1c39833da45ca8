// A long recording of ranks that are alike is proved by classes, which hide no rank's own fault.
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

constexpr std::uint32_t ring_ranks = 16;
constexpr std::uint32_t odd_rank = 11;

// Each rank writes a slice of its own, and passes it round a ring. `last_step` ends the odd rank.
Result check_ring(const std::function<void(TestRank&)>& last_step) {
  const auto program = [&](TestRank& own) {
    for (int step = 0; step < 800; ++step) {
      own.write(1, floats(own.rank % 4, 1));
      own.add(MessageCall{{line(2), none<StreamId>, TestRank::world, Manner::blocking},
                          true,
                          {{Direction::send, (own.rank + 1) % ring_ranks, 0, floats(own.rank % 4, 1)},
                           {Direction::receive, (own.rank + ring_ranks - 1) % ring_ranks, 0, floats(8, 1)}}});
      own.write(3, floats(9, 1));
      own.all_reduce(4, floats(8, 2));
    }
    own.write(5, floats(12, 1), TestRank::side);
    if (own.rank == odd_rank) return last_step(own);
    own.write(6, floats(13, 1));
    own.all_reduce(7, floats(14, 1));
  };
  return check_log(log_of(program, {.ranks = ring_ranks}));
}

auto writing_and_reducing(std::uint64_t written, std::uint32_t reduced) {
  return [=](TestRank& own) {
    own.write(6, floats(written, 1));
    own.all_reduce(7, floats(14, reduced));
  };
}

TEST(LogClasses, RanksThatDifferInTheirPeersAndTheirBytesAreOneClass) {
  const Result result = check_ring(writing_and_reducing(13, 1));
  EXPECT_EQ(summary_of(result), "proved");
  EXPECT_EQ(result.checked.classes.value().classes, 1);
}

TEST(LogClasses, OneRanksRaceIsFoundAlthoughItHasTheOutlineOfTheOthers) {
  const Result result = check_ring(writing_and_reducing(12, 1));
  EXPECT_EQ(summary_of(result), "violated race 5 6");
  EXPECT_THAT(result.findings.at(0).culprits, testing::ElementsAre(Rank{odd_rank}));
}

TEST(LogClasses, OneRanksOtherCallIsFound) {
  EXPECT_EQ(summary_of(check_ring(writing_and_reducing(13, 2))), "violated mismatch 7");
  EXPECT_EQ(summary_of(check_ring([](TestRank&) {})), "violated hang 7");
}

}  // namespace
}  // namespace rehearse::detail::call_log
