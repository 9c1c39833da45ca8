#include "record/log/mpi/signatures.h"
#include "record/log/mpi/standstill.h"
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

constexpr SignatureId mpi_int{0};
constexpr SignatureId mpi_float{1};
constexpr SignatureId mpi_byte{2};
constexpr SignatureId mpi_packed{3};

std::string mpi_log_of(const std::function<void(TestRank&)>& program) {
  return log_of(
      [&](TestRank& own) {
        for (const char* name : {"MPI_INT", "MPI_FLOAT"}) own.add(Signature{own.text(name), 4});
        for (const char* name : {"MPI_BYTE", "MPI_PACKED"}) own.add(Signature{own.text(name), 1});
        program(own);
        if (own.end->how == End::How::finished) own.add(MpiFinalize{line(4)});
      },
      {2, Backend::mpi});
}

MpiMessage message_to_other(TestRank& own, bool sends, const Data& data, bool blocks = true) {
  return {{line(sends ? 1 : 2), own.text(sends ? "MPI_Send" : "MPI_Recv"), blocks},
          sends ? MpiMessage::Action::send : MpiMessage::Action::receive,
          SendMode::standard,
          {TestRank::world, 1 - own.rank, 0},
          data};
}

Result result_of_message(const Data& sent, const Data& received) {
  return check_log(mpi_log_of([&](TestRank& own) {
    own.add(message_to_other(own, own.rank == 0, own.rank == 0 ? sent : received));
  }));
}

TEST(MpiSignatures, AreComparedWhateverTheirNesting) {
  mpi::Signatures all;
  const mpi::TypeIndex a = all.add_basic("a", 4);
  const mpi::TypeIndex b = all.add_basic("b", 8);
  const mpi::TypeIndex ab = all.add_sequence({{a, 1}, {b, 1}});
  const mpi::TypeIndex ba = all.add_sequence({{b, 1}, {a, 1}});
  constexpr std::uint64_t many = 1ULL << 40U;
  EXPECT_EQ(all.first_difference({ab, many + 1}, {all.add_sequence({{a, 1}, {ba, many}, {b, 1}}), 1}),
            std::nullopt);
  const mpi::Amount odd{all.add_sequence({{a, 1}, {ba, many}, {a, 1}}), 1};
  EXPECT_EQ(all.first_difference({ab, 2 * many}, odd), 2 * many + 1);
  EXPECT_EQ(all.name_at(odd, 2 * many + 1), "a");
  EXPECT_EQ(all.bytes_of(odd), 12 * many + 8);
}

TEST(MpiFaults, AReceiveNeedsRoomAndTheSameTypes) {
  EXPECT_EQ(summary_of(result_of_message({mpi_int, 4}, {mpi_int, 5})), "proved");
  EXPECT_EQ(summary_of(result_of_message({mpi_int, 0}, {mpi_float, 5})), "proved");
  EXPECT_EQ(summary_of(result_of_message({mpi_int, 4}, {mpi_int, 3})), "violated mismatch 1 2");
  EXPECT_EQ(summary_of(result_of_message({mpi_int, 4}, {mpi_float, 4})), "violated mismatch 1 2");
  EXPECT_EQ(summary_of(result_of_message({mpi_int, 4}, {mpi_packed, 15})), "violated mismatch 1 2");
  EXPECT_THAT(result_of_message({mpi_int, 4}, {mpi_packed, 16}).findings, testing::IsEmpty());
  EXPECT_EQ(result_of_message({mpi_int, 4}, {mpi_byte, 16}).findings.at(0).severity, Severity::warning);
}

TEST(MpiFaults, MembersOfACollectiveMustAgreeExactly) {
  const auto gather = [](std::uint64_t room, const char* second_function, std::uint32_t second_root) {
    return summary_of(check_log(mpi_log_of([&](TestRank& own) {
      MpiCollective call{{line(1 + own.rank), own.text(own.rank == 0 ? "MPI_Gatherv" : second_function)},
                         TestRank::world,
                         Flow::to_root,
                         own.rank * second_root};
      call.gives = {{std::nullopt, {mpi_int, 1 + own.rank}}};
      if (own.rank == 0) call.takes = {{0, {mpi_int, 1}}, {1, {mpi_int, room}}};
      own.add(call);
    })));
  };
  EXPECT_EQ(gather(2, "MPI_Gatherv", 0), "proved");
  EXPECT_EQ(gather(3, "MPI_Gatherv", 0), "violated mismatch 1 2");
  EXPECT_EQ(gather(2, "MPI_Gather", 0), "violated mismatch 1 2");
  EXPECT_EQ(gather(2, "MPI_Gatherv", 1), "violated mismatch 1 2");
}

TEST(MpiFaults, ARequestMustBeCompletedOrFreed) {
  const auto ending = [](bool frees) {
    return summary_of(check_log(mpi_log_of([&](TestRank& own) {
      own.add(message_to_other(own, own.rank == 0, {mpi_int, 1}, own.rank == 1));
      if (frees && own.rank == 0) own.add(MpiAbandon{line(3), RequestId{0}});
    })));
  };
  EXPECT_EQ(ending(true), "proved");
  EXPECT_EQ(ending(false), "violated mismatch 1 4");
}

TEST(MpiFaults, ASavedLogWithRivalsProvesNothing) {
  const auto polling = [](std::uint32_t failures, bool finds) {
    return summary_of(check_log(mpi_log_of([&](TestRank& own) {
      own.add(message_to_other(own, own.rank == 0, {mpi_int, 1}, own.rank == 0));
      if (own.rank == 0) return;
      const MpiWait test{.stack = line(3), .requests = {RequestId{0}}, .pick = PickId{1}};
      for (std::uint32_t i = 0; i < failures; ++i) own.add(MpiPoll{test});
      finds ? own.add(MpiPoll{.test = test, .has_found = true}) : own.add(test);
    })));
  };
  EXPECT_EQ(polling(2, true), "inconclusive");
  EXPECT_EQ(polling(1, false), "inconclusive");
}

TEST(MpiStandstill, ASlowTransferIsNoHang) {
  const auto stands = [](bool first_sends) {
    std::istringstream log(mpi_log_of([&](TestRank& own) {
      own.add(message_to_other(own, first_sends && own.rank == 0, {mpi_int, 1}));
      own.end = End{.how = End::How::stuck};
    }));
    return is_stuck(log, {}, 1000);
  };
  EXPECT_TRUE(stands(false));
  EXPECT_FALSE(stands(true));
}

}  // namespace
}  // namespace rehearse::detail::call_log
