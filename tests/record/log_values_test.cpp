#include <bit>

#include "record/log/amend.h"
#include "report/text.h"
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

struct Digests {
  std::vector<ReplicaStep> steps;  // Without their stacks and numbers.
  std::uint64_t last = 0;
  bool is_whole = true;
};

ReplicaStep going(std::uint64_t before, std::uint64_t after, std::uint64_t gradient = 100) {
  return {.before = before, .gradient = gradient, .after = after};
}

std::string log_of_replicas(const std::vector<Digests>& ranks) {
  return log_of([&](TestRank& own) {
    own.meet();
    const auto& [steps, last, is_whole] = ranks[own.rank];
    Replica copy{1, own.text("weight"), Replication::ddp, steps, last, is_whole};
    for (std::uint32_t i = 0; i < steps.size(); ++i) {
      copy.steps[i].stack = line(3);
      copy.steps[i].number = i + 1;
    }
    own.add(copy);
  });
}

TEST(LogValues, CopiesThatPartAreNamedWithTheStepAndTheReason) {
  const auto told = [](const Digests& other) {
    const std::string log = log_of_replicas({{{going(1, 2), going(2, 3)}, 3}, other});
    EXPECT_EQ(verdict_of_log_alone(log), "violated wrong_value 3");
    const Explanation text = first_finding_in(log);
    return text.message + "; " + text.reasons.back();
  };
  EXPECT_EQ(told({{going(1, 2), going(2, 4)}, 4}),
            "after step 2, the copies of `weight` differ between ranks 0 and 1; they and their gradients are "
            "equal before that step");
  EXPECT_THAT(told({{going(1, 2), going(2, 4, 101)}}), EndsWith("but their gradients are not"));
  EXPECT_THAT(told({{going(5, 6), going(6, 7)}, 7}), EndsWith("they already differ before that step"));
  EXPECT_THAT(told({{going(1, 2)}, 2}), EndsWith("rank 1 never takes that step"));
  EXPECT_THAT(told({{}, 1}), HasSubstr("after step 1"));
}

TEST(LogValues, CopiesMayBeApartForAMoment) {
  const auto verdict = [](const Digests& other) {
    return summary_of(check_log(log_of_replicas({{{going(1, 2), going(2, 3)}, 3}, other})));
  };
  EXPECT_EQ(verdict({{going(1, 1), going(2, 2)}, 3}), "proved") << "it gets the owner's after each step";
  EXPECT_EQ(verdict({{going(1, 2), going(2, 3)}, 9}), "proved") << "it loads other weights at the end";
  EXPECT_EQ(verdict({{going(1, 1), going(1, 2), going(2, 3)}, 3}), "proved") << "it has a second optimiser";
  EXPECT_EQ(verdict({{going(1, 2)}, 0, false}), "proved") << "it has joined early";
}

TEST(LogValues, WorkThatWasNotSeenExcusesAnyValues) {
  const Result result = check_log(log_of([](TestRank& own) {
    own.add(Gap{.cause = Gap::Cause::unrecorded, .detail = "cublas"});
    own.add(Replica{.steps = {going(1, 2 + own.rank)}});
  }));
  EXPECT_EQ(summary_of(result), "inconclusive");
}

std::string log_with_reference(const ReferenceResult& result) {
  std::istringstream log(log_of([](TestRank& own) { own.meet(); }, {.ranks = 4}));
  EXPECT_EQ(ranks_if_whole(log, {}), 4);
  std::ostringstream amended;
  add_comparison(log, result, {}, amended);
  return amended.str();
}

TEST(LogValues, AMultipleOfTheReferenceIsExplained) {
  const auto message = [](double ratio) {
    const ReferenceDifference found{.stack = line(2),
                                    .ranks = {1, 3},
                                    .name = "w",
                                    .look = Look::multiple,
                                    .ratio = std::bit_cast<std::uint64_t>(ratio)};
    return first_finding_in(log_with_reference({.difference = found})).message;
  };
  EXPECT_EQ(message(4),
            "at step 1, the gradient of `w` is exactly 4 times the reference on 4 ranks: summed where it "
            "should be averaged");
  EXPECT_THAT(message(0.5),
              HasSubstr("1/2 of the reference on 4 ranks: averaged over 2 of them once too often"));
  EXPECT_THAT(message(3), EndsWith("exactly 3 times the reference on 4 ranks"));
  EXPECT_THAT(message(1.414), EndsWith("is 1.414 times the reference"));
}

TEST(LogValues, TheLastLineSaysWhetherValuesWereChecked) {
  const auto text = [](const std::string& log) { return as_text(check_log(log), {}); };
  EXPECT_THAT(text(log_of([](TestRank& own) { own.meet(); })),
              EndsWith("\nverdict: proved (no hang, mismatch or race in any order of the recorded calls; "
                       "values were not checked)\n"));
  EXPECT_THAT(text(log_of_replicas({{{going(1, 2)}}, {{going(1, 2)}}})),
              EndsWith("only for equal replicas)\n"));
  EXPECT_THAT(text(log_with_reference({.tensors = 2})), EndsWith("values match one rank's)\n"));
  EXPECT_THAT(
      text(log_with_reference({.doubt = ReferenceDoubt::nothing_compared})),
      EndsWith(
          "verdict: inconclusive (no error was found, but nothing is proved; values were not checked)\n"));
}

TEST(LogValues, ADifferenceOnNoRankOfTheJobIsRefused) {
  const std::string log = log_of(
      [](TestRank& own) { own.add(ReferenceResult{.difference = ReferenceDifference{.ranks = {2}}}); });
  EXPECT_THROW(check_log(log), InputError);
}

// Makes the tensor of this number at a line.
Operand made_at(TestRank& own, std::uint32_t at, std::uint64_t number, std::string_view kernel = "mul") {
  Operand tensor{DType::f32, 1, {{test_memory, 4 * number, 4}}};
  own.add(Placement{line(at), test_memory, 4 * number, 4});
  own.add(KernelLaunch{line(at), none<StreamId>, own.text(kernel), {.writes = {tensor}}});
  return tensor;
}

std::string verdict_on_turns(const std::function<void(TestRank&, std::uint32_t turn)>& program,
                             std::uint32_t ranks = 2) {
  return summary_of(check_log(log_of(
      [&](TestRank& own) {
        for (std::uint32_t turn = 0; turn < ranks; ++turn) program(own, turn);
      },
      {.ranks = ranks})));
}

TEST(LogSwaps, TwoLinesInOppositeOrdersAreSwapped) {
  const auto call = [](TestRank& own, std::uint32_t turn) {
    own.all_reduce(turn == own.rank ? 1 : 2, {DType::f32, 1});
  };
  EXPECT_EQ(verdict_on_turns(call), "violated wrong_value 1 2");
  EXPECT_EQ(verdict_on_turns(call, 3), "proved") << "three ranks take turns";
  EXPECT_EQ(verdict_on_turns([&](TestRank& own, std::uint32_t turn) {
              call(own, turn);
              own.add(OptimiserStep{});
            }),
            "proved");
  EXPECT_EQ(
      verdict_on_turns([](TestRank& own, std::uint32_t turn) {
        own.add(CollectiveCall{.call = {line(turn == own.rank ? 1 : 2), none<StreamId>, TestRank::world},
                               .pattern = Pattern::broadcast,
                               .root = turn,
                               .input = floats(0, 1)});
      }),
      "proved");
}

TEST(LogSwaps, AtOneLineTensorsAreKnownByWhereTheyWereMade) {
  const auto verdict = [](std::string_view kernel, bool makes_both) {
    return verdict_on_turns([&](TestRank& own, std::uint32_t turn) {
      if (makes_both && turn == own.rank) made_at(own, 2, 1);
      own.all_reduce(5, turn == own.rank ? made_at(own, 1, 0, kernel) : made_at(own, 2, 1));
    });
  };
  EXPECT_EQ(verdict("mul", false), "violated wrong_value 5");
  EXPECT_EQ(verdict("zero_", false), "proved");
  EXPECT_EQ(verdict("pad", true), "proved");
}

TEST(LogSwaps, TensorsOfOneLineAreKnownByTheirOrder) {
  const auto verdict = [](const std::function<void(TestRank&, const Operand&, std::uint32_t)>& prepare) {
    return summary_of(check_log(log_of([&](TestRank& own) {
      const std::vector tensors{made_at(own, 1, 0), made_at(own, 1, 1)};
      for (const std::uint32_t turn : {0U, 1U}) {
        prepare(own, tensors[turn ^ own.rank], turn);
        own.all_reduce(5, tensors[turn ^ own.rank]);
      }
    })));
  };
  const auto running = [](const char* kernel) {
    return [=](TestRank& own, const Operand& tensor, std::uint32_t /*turn*/) {
      own.add(KernelLaunch{line(4), none<StreamId>, own.text(kernel), {.writes = {tensor}}});
    };
  };
  EXPECT_EQ(verdict(running("div_")), "violated wrong_value 5");
  EXPECT_EQ(verdict(running("copy_")), "proved") << "they are buffers";
  EXPECT_EQ(verdict([](TestRank& own, const Operand& tensor, std::uint32_t turn) {
              own.add(TensorRole{tensor.ranges[0], own.text(turn == 0 ? "loss" : "count")});
            }),
            "proved");
}

}  // namespace
}  // namespace rehearse::detail::call_log
