#include <gmock/gmock.h>

#include <bitset>

#include "record/log/hidden_waits.h"
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string verdict_on_write_during_call(const Operand& sent, const Operand& written) {
  return verdict_on(log_of([&](TestRank& own) {
    own.all_reduce(1, sent, Manner::asynchronous);
    own.write(2, written);
    own.wait(3, 0);
    own.write(4, sent);
  }));
}

TEST(LogLowering, OnlySharedBytesRace) {
  EXPECT_EQ(verdict_on_write_during_call(floats(0, 4), floats(4, 4)), "proved");
  EXPECT_EQ(verdict_on_write_during_call(floats(0, 4), floats(3, 4)), "violated race 1 2");
  EXPECT_EQ(verdict_on_write_during_call(floats(0, 4, 4), floats(1, 4, 4)), "proved");
  EXPECT_EQ(verdict_on_write_during_call(floats(0, 4, 4), floats(3, 4, 3)), "violated race 1 2");
  EXPECT_EQ(verdict_on_write_during_call(floats(0, 16), floats(0, 16)), "violated race 1 2");
  const Operand askew{DType::f32, 2, {{test_memory, 15, 3}, {test_memory, 40, 5}}};
  EXPECT_EQ(verdict_on_write_during_call(askew, floats(0, 3)), "proved");
  EXPECT_EQ(verdict_on_write_during_call(askew, floats(0, 4)), "violated race 1 2");
  const Operand unseen{DType::f32, 4};
  EXPECT_EQ(verdict_on_write_during_call(unseen, unseen), "proved");
}

TEST(LogLowering, AnEventOrdersTwoStreams) {
  const auto verdict = [](bool waits) {
    return verdict_on(log_of([&](TestRank& own) {
      own.write(1, floats(0, 4), TestRank::side);
      own.add(EventRecord{TestRank::side});
      if (waits) own.wait(2, 0);
      own.all_reduce(3, floats(0, 4));
    }));
  };
  EXPECT_EQ(verdict(true), "proved");
  EXPECT_EQ(verdict(false), "violated race 1 3");
}

TEST(LogLowering, AFreeFollowsOnlyTheStreamsThatTheAllocatorKnows) {
  const auto verdict = [](const auto& precaution) {
    return verdict_on(log_of([&](TestRank& own) {
      own.add(CollectiveCall{.call = {.group = TestRank::world}});
      own.write(1, floats(0, 4), TestRank::side);
      own.add(precaution);
      own.add(Deallocation{line(2), test_memory});
    }));
  };
  EXPECT_EQ(verdict(Thread{}), "violated race 1 2");
  EXPECT_EQ(verdict(RecordStream{test_memory, TestRank::side}), "proved");
  EXPECT_EQ(verdict(HostWait{}), "proved");
}

TEST(LogLowering, ABackendTakesThePlaceOfTheRecordedOne) {
  const auto receive_first = [](TestRank& own) {
    own.message(1, Direction::receive, 1 - own.rank, floats(0, 4), Manner::asynchronous);
    own.message(2, Direction::send, 1 - own.rank, floats(4, 4), Manner::asynchronous);
    own.wait(3, 0);
    own.wait(3, 1);
  };
  EXPECT_THAT(verdict_on(log_of(receive_first)), HasSubstr("violated hang 1"));
  EXPECT_EQ(verdict_on(log_of(receive_first), Backend::gloo), "proved");
  EXPECT_EQ(verdict_on(log_of(receive_first, {2, Backend::mpi})), "proved");
}

TEST(LogLowering, AGroupIsTheSameHoweverItsMembersAreSpelt) {
  const auto verdict = [](const std::vector<RankRun>& second_spelling) {
    return verdict_on(log_of(
        [&](TestRank& own) {
          if (own.rank == 1) return;
          const std::vector<RankRun> members =
              own.rank == 0 ? std::vector<RankRun>{{2, 2, -2}} : second_spelling;
          own.add(GroupDeclaration{own.text("7"), own.text("a mesh"), Backend::nccl, members});
          const Transfer transfer{own.rank == 0 ? Direction::send : Direction::receive, own.rank / 2, 0,
                                  floats(0, 4)};
          own.add(MessageCall{{.stack = line(1), .group = OwnGroupId{1}}, false, {transfer}});
        },
        {.ranks = 3}));
  };
  EXPECT_EQ(verdict({{2, 1, 1}, {0, 1, 1}}), "proved");
  EXPECT_THAT(verdict({{2, 1, 1}, {1, 1, 1}}), HasSubstr("hang 1"));
}

TEST(LogLowering, ACallWithItsWaitOnOneLineBlocks) {
  const auto log_with_wait_at = [](std::uint32_t at) {
    return log_of([&](TestRank& own) {
      own.all_reduce(1, floats(0, 4), own.rank == 0 ? Manner::unknown : Manner::blocking);
      if (own.rank == 0) own.wait(at, 0);
    });
  };
  EXPECT_EQ(verdict_on(log_with_wait_at(1), Backend::mpi), "proved");
  EXPECT_EQ(verdict_on(log_with_wait_at(2), Backend::mpi), "violated mismatch 1");
}

TEST(LogLowering, TheFirstUseThatWouldRaceStandsForAHiddenWait) {
  const auto verdict = [](const Operand& used) {
    return verdict_on(log_of([&](TestRank& own) {
      own.all_reduce(1, floats(0, 4), Manner::asynchronous);
      own.add(HiddenWait{HandleId{0}, {.writes = {floats(0, 4)}}});
      own.all_reduce(2, floats(8, 4), Manner::asynchronous);
      own.add(HiddenWait{HandleId{1}, {.writes = {floats(8, 4)}}});
      own.all_reduce(3, floats(12, 4), Manner::asynchronous);
      own.write(4, used);
    }));
  };
  EXPECT_EQ(verdict(floats(2, 8)), "proved");
  EXPECT_EQ(verdict(floats(2, 11)), "violated race 3 4");
}

TEST(LogLowering, OverlapIsExact) {
  std::vector<std::pair<Range, std::bitset<64>>> ranges;
  for (std::uint32_t shape = 0; shape < 6 * 3 * 8 * 4; ++shape) {
    const Range range{test_memory, std::uint64_t{shape % 6} * 2 + shape / 6 % 2, shape / 6 % 3 + 1,
                      shape / 18 % 8, shape / 144 * 2 + 1};
    std::bitset<64> bytes;
    for (std::uint64_t i = 0; i < range.count * range.length; ++i)
      bytes.set(range.offset + i / range.length * range.stride + i % range.length);
    ranges.emplace_back(range, bytes);
  }
  for (const auto& [a, bytes_of_a] : ranges) {
    for (const auto& [b, bytes_of_b] : ranges)
      ASSERT_EQ(overlap(a, b), (bytes_of_a & bytes_of_b).any()) << bytes_of_a << '\n' << bytes_of_b;
  }
}

std::string log_in_which_rank_1_ends(const std::optional<End>& end, bool before_its_call) {
  return log_of([&](TestRank& own) {
    if (own.rank == 0 || !before_its_call) own.all_reduce(1, floats(0, 4));
    if (own.rank == 1) own.end = end;
  });
}

TEST(LogLowering, AMissingCallIsAHangOnlyIfItCouldNeverCome) {
  using enum End::How;
  for (const End::How how : {finished, stuck})
    EXPECT_EQ(verdict_on(log_in_which_rank_1_ends(End{.how = how}, true)), "violated hang 1")
        << int{index(how)};
  for (const End::How how : {gave_up, timed_out, interrupted})
    EXPECT_EQ(verdict_on(log_in_which_rank_1_ends(End{.how = how}, true)), "inconclusive") << int{index(how)};
  EXPECT_EQ(verdict_on(log_in_which_rank_1_ends({}, true)), "inconclusive");
}

TEST(LogLowering, NothingIsProvedOfARankThatDidNotFinish) {
  using enum End::How;
  for (const End::How how : {stuck, gave_up, timed_out, interrupted})
    EXPECT_EQ(verdict_on(log_in_which_rank_1_ends(End{.how = how}, false)), "inconclusive");
}

TEST(LogLowering, NothingIsProvedPastAGap) {
  const auto note_on = [](const auto& record) {
    const std::string log = log_of([&](TestRank& own) {
      own.add(record);
      own.all_reduce(1, floats(0, 4));
    });
    EXPECT_EQ(verdict_on(log), "inconclusive");
    return check_log(log).notes.back();
  };
  EXPECT_THAT(note_on(Gap{}), HasSubstr("hung while it was recorded"));
  EXPECT_EQ(note_on(Gap{line(2), Gap::Cause::unrecorded, "MPI_Put"}),
            "ranks 0 and 1 used `MPI_Put` at train.py:2, which cannot be recorded");
  EXPECT_EQ(verdict_on(log_of([](TestRank&) {})), "inconclusive");
}

TEST(LogLowering, AThreadWithoutCallsHoldsNoneUp) {
  const auto verdict = [](std::uint32_t thread) {
    return verdict_on(log_of([&](TestRank& own) {
      own.add(CollectiveCall{.call = {.group = TestRank::world}});
      own.write(1, floats(0, 4), TestRank::side);
      own.add(Thread{thread});
      own.add(HostWait{line(2)});
      own.add(Thread{0});
      own.write(3, floats(0, 4));
    }));
  };
  EXPECT_EQ(verdict(0), "proved");
  EXPECT_EQ(verdict(1), "violated race 1 3");
}

TEST(LogLowering, AFindingQuotesTheUsersInnermostLineAndVariable) {
  const std::string log = log_of([](TestRank& own) {
    own.add(Frame{line(1), own.text("model.py"), own.text("step"), 30, own.text("\treduce(\"all\", grad)")});
    own.add(Frame{line(10), own.text("c10d.py"), own.text("all_reduce"), 900, none<TextId>, false});
    Operand gradient = floats(0, 4);
    gradient.name = own.text("grad");
    own.all_reduce(11, gradient, Manner::asynchronous);
    own.write(2, gradient);
  });
  for (const Result& result : {check_log(log), check_text(scenario_text_of(log))}) {
    ASSERT_EQ(summary_of(result), "violated race 2 30");
    const Place place = explain(result.findings[0]).labels[1].place;
    EXPECT_EQ(place.source->path(), "model.py");
    EXPECT_EQ(place.source->line(30), " reduce(\"all\", grad)");
    EXPECT_THAT(explain(result.findings[0]).message, HasSubstr("`grad`"));
  }
}

TEST(LogLowering, OperandsOfOneNameStayApartInAScenario) {
  const std::string log = log_of([](TestRank& own) {
    const TextId name = own.text("x");
    std::vector<Transfer> transfers{{Direction::send, 1 - own.rank, 0, floats(0, 4)},
                                    {Direction::receive, 1 - own.rank, 0, floats(4, 4)}};
    for (Transfer& transfer : transfers) transfer.operand.name = name;
    own.add(MessageCall{{line(1), none<StreamId>, TestRank::world, Manner::asynchronous}, true, transfers});
    own.write(2, {DType::f32, 4, floats(8, 4).ranges, name});
    own.write(3, transfers[0].operand);
    own.write(4, {DType::f32, 4, floats(8, 4).ranges, own.text("compute")});
  });
  EXPECT_EQ(verdict_on(log), "violated race 1 3");
}

TEST(LogLowering, ThousandsOfRanksEachWithItsOwnCall) {
  constexpr std::uint32_t ranks = 4000;
  const std::string log = log_of(
      [](TestRank& own) {
        own.message(1, own.rank % 2 == 0 ? Direction::send : Direction::receive, own.rank ^ 1U, floats(0, 4));
      },
      {.ranks = ranks});
  EXPECT_EQ(verdict_on(log), "proved");
}

}  // namespace
}  // namespace rehearse::detail::call_log
