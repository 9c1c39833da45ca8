#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Each number is the line of a call, and the calls of line 8 are larger.
std::string log_of_lines(const std::vector<std::vector<std::uint32_t>>& lines) {
  return log_of([&](TestRank& own) {
    for (const std::uint32_t at : lines[own.rank]) own.all_reduce(at, floats(0, at == 8 ? 2 : 1));
  });
}

std::uint32_t leading_line(const std::vector<std::vector<std::uint32_t>>& lines) {
  return first_finding_in(log_of_lines(lines)).labels[0].place.location.line;
}

TEST(LogPairing, AFindingLeadsWithTheFirstCallsThatDiffer) {
  EXPECT_EQ(leading_line({{3, 2, 3, 3, 5}, {3, 3, 3, 5}}), 2);
  EXPECT_EQ(leading_line({{3, 3, 3, 5}, {3, 2, 3, 3, 5}}), 2);
  EXPECT_EQ(leading_line({{3, 2, 3, 3, 8}, {3, 3, 3, 8}}), 2);
  EXPECT_EQ(leading_line({{3, 3, 4, 5}, {3, 4, 5}}), 3);
  EXPECT_EQ(summary_of(check_log(log_of_lines({{3, 2, 3, 5}, {3, 3, 5}}))), "violated hang 2 3 5");
}

TEST(LogPairing, RanksMayRightlyPairDifferentLines) {
  EXPECT_EQ(leading_line({{1, 3, 4, 3, 5}, {2, 3, 3, 5}}), 4);
  EXPECT_EQ(leading_line({{1, 2, 3, 4, 3, 5}, {2, 1, 3, 3, 5}}), 4);
  EXPECT_EQ(summary_of(check_log(log_of_lines({{1, 1, 5}, {2, 2}}))), "violated hang 5");
  EXPECT_EQ(verdict_on(log_of_lines({{1, 2}, {2, 3}})), "proved");
}

TEST(LogPairing, ACycleNamesCallsAsTheUserDidAndLeavesRelaysOut) {
  const Explanation told = first_finding_in(log_of([](TestRank& own) {
    own.add(GroupDeclaration{own.text("tp"), own.text("tp"), Backend::nccl, {{0, 2, 1}}});
    const std::uint32_t barrier = own.below(1, "torch/distributed/distributed_c10d.py", "barrier", 500);
    for (const std::uint32_t turn : {0U, 1U}) {
      const bool is_barrier = turn == own.rank;
      own.add(EventRecord{});
      own.wait(3, 2 * turn, TestRank::side);
      own.add(CollectiveCall{
          .call = {line(is_barrier ? barrier : 2), TestRank::side, OwnGroupId{is_barrier ? 0U : 1U}},
          .pattern = Pattern::all_reduce,
          .input = Operand{DType::f32, 1}});
      own.add(EventRecord{TestRank::side});
      own.wait(4, 2 * turn + 1);
      own.write(5, floats(0, 4));
    }
  }));
  EXPECT_THAT(told.reasons,
              ElementsAre("rank 0's barrier (line 1) needs rank 1's barrier (line 1)",
                          "that barrier waits for rank 1's all_reduce in `tp_1` (line 2)",
                          HasSubstr("needs rank 0's all_reduce"), HasSubstr("closes the cycle")));
}

TEST(LogPairing, ABarrierIsNoSumOfOneNumber) {
  EXPECT_EQ(verdict_of_log_alone(log_of([](TestRank& own) {
              const char* function = own.rank == 0 ? "barrier" : "all_reduce";
              own.all_reduce(own.below(1 + own.rank, "torch/distributed/distributed_c10d.py", function, 500),
                             floats(0, 1));
            })),
            "violated mismatch 1 2");
}

TEST(LogPairing, NcclIgnoresTags) {
  const auto log_under = [](Backend backend) {
    return log_of(
        [](TestRank& own) {
          for (const std::uint32_t i : {0U, 1U}) {
            const Transfer transfer{own.rank == 0 ? Direction::send : Direction::receive, 1 - own.rank,
                                    i ^ own.rank, floats(i, 1)};
            own.add(MessageCall{{line(1 + own.rank), none<StreamId>, TestRank::world, Manner::asynchronous},
                                false,
                                {transfer}});
          }
          own.wait(3, 0);
          own.wait(3, 1);
        },
        {2, backend});
  };
  EXPECT_EQ(verdict_of_log_alone(log_under(Backend::nccl)), "violated wrong_value 1 2");
  EXPECT_EQ(verdict_on(log_under(Backend::gloo)), "proved");
  EXPECT_EQ(summary_of(check_log(log_under(Backend::gloo), {.backend = Backend::nccl})),
            "violated wrong_value 1 2");
}

// What the layouts of a message's or a collective's tensors differ in.
std::string difference_of(const std::vector<Layout>& layouts, bool is_message = true) {
  const std::string log = log_of(
      [&](TestRank& own) {
        own.add(layouts[own.rank]);
        Operand operand = floats(0, 12);
        operand.layout = LayoutId{0};
        if (!is_message) return own.all_reduce(1, operand);
        own.message(1 + own.rank, own.rank == 0 ? Direction::send : Direction::receive, 1 - own.rank,
                    operand);
      },
      {.ranks = static_cast<std::uint32_t>(layouts.size())});
  if (check_log(log).verdict == Verdict::proved) return "nothing";
  EXPECT_EQ(verdict_of_log_alone(log), is_message ? "violated wrong_value 1 2" : "violated wrong_value 1");
  const std::string message = first_finding_in(log).message;
  return message.substr(message.find("differ in ") + 10);
}

TEST(LogPairing, BothEndsMustLieAlikeInMemory) {
  const Layout flat{{12}, {1}};
  const Layout rows{{3, 4}, {4, 1}};
  const Layout columns{{3, 4}, {1, 3}};
  const Layout other_rows{{4, 3}, {3, 1}};
  EXPECT_EQ(difference_of({columns, rows}), "layout in memory");
  EXPECT_EQ(difference_of({flat, columns}), "layout in memory");
  EXPECT_EQ(difference_of({rows, other_rows}), "shape");
  EXPECT_EQ(difference_of({flat, rows, other_rows}, false), "shape");
  EXPECT_EQ(difference_of({columns, columns}), "nothing");
  EXPECT_EQ(difference_of({rows, flat}), "nothing");
  EXPECT_EQ(difference_of({rows, {{3, 2, 2}, {4, 2, 1}}}), "nothing");
  EXPECT_EQ(difference_of({columns, {{1, 3, 1, 4}, {1, 1, 7, 3}}}), "nothing");
}

}  // namespace
}  // namespace rehearse::detail::call_log
