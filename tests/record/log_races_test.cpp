#include <random>

#include "report/json.h"
#include "report/text.h"
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using testing::HasSubstr;

TEST(LogRaces, TwoStreamsNeedWaitStream) {
  const Explanation told = first_finding_in(log_of([](TestRank& own) {
    own.add(Placement{line(1), test_memory, 0, 16});
    own.write(2, floats(0, 4));
    own.add(CollectiveCall{.call = {line(3), TestRank::side, TestRank::world},
                           .pattern = Pattern::all_reduce,
                           .input = floats(0, 4)});
  }));
  EXPECT_THAT(
      told.message,
      HasSubstr("(line 3) can read the tensor made at train.py:1 while rank 0's kernel `fill` (line 2)"));
  EXPECT_EQ(told.help, "make stream `side` wait for the default stream in between, with `wait_stream`");
}

TEST(LogRaces, ACallOnPyTorchsOwnStreamNeedsItsWait) {
  const std::string log = log_of([](TestRank& own) {
    own.add(EventRecord{});
    own.wait(1, 0, TestRank::side);
    own.add(CollectiveCall{.call = {line(1), TestRank::side, TestRank::world},
                           .pattern = Pattern::all_reduce,
                           .input = floats(0, 4)});
    own.write(2, floats(0, 4));
  });
  EXPECT_EQ(verdict_on(log), "violated race 1 2");
  EXPECT_THAT(first_finding_in(log).help, HasSubstr("`work.wait()`"));
}

TEST(LogRaces, ReusedMemoryNeedsRecordStream) {
  const Explanation told = first_finding_in(log_of([](TestRank& own) {
    own.add(Placement{line(1), test_memory, 16, 16});
    own.write(2, floats(4, 4), TestRank::side);
    own.add(Placement{line(3), test_memory, 0, 32});
    own.write(4, floats(0, 8));
  }));
  EXPECT_EQ(told.labels[0].text, "writes the tensor made at train.py:3");
  EXPECT_EQ(told.labels[1].text, "writes the tensor made at train.py:1");
  EXPECT_THAT(told.help, HasSubstr("`record_stream` on the old tensor with stream `side`"));
}

TEST(LogRaces, OneLineOfTheUsersHasAsManyRacesAsTheLibraryBelowIt) {
  const CheckResult result{check_log(log_of([](TestRank& own) {
    for (std::uint32_t parameter = 0; parameter < 8; ++parameter) {
      const std::uint32_t fit = own.below(1 + parameter / 4, "trainer/fit.py", "fit", 10);
      const std::uint32_t layer = own.below(fit, "torch/nn/modules/module.py", "_call_impl", 100 + parameter);
      own.write(own.below(layer, "trainer/setup.py", "prepare", 20 + parameter % 2), floats(parameter, 1),
                TestRank::side);
      const std::uint32_t step = own.below(layer, "trainer/loop.py", "step", 30);
      own.write(own.below(step, "torch/nn/functional.py", "linear", 200 + parameter), floats(parameter, 1));
    }
  }))};
  EXPECT_EQ(summary_of(result), "violated race 1 race 1");
  const std::string text = as_text(result, {});
  EXPECT_THAT(text, HasSubstr("in `prepare` (trainer/setup.py:21)"));
  EXPECT_THAT(text, testing::Not(HasSubstr("functional.py")));
  EXPECT_THAT(
      as_json(result),
      HasSubstr(
          R"("stack":[{"file":"train.py","line":1,"function":""},{"file":"/env/site-packages/trainer/fit.py","line":10,"function":"fit"},)"));
}

TEST(LogRaces, AColumnInBetweenHidesNoRace) {
  EXPECT_EQ(verdict_on(log_of([](TestRank& own) {
              own.write(1, floats(5, 1), TestRank::side);
              own.write(2, floats(0, 4, 4));
              own.write(3, floats(4, 2));
            })),
            "violated race 1 3");
}

// A scenario is searched byte for byte, and in the order of a run.
TEST(LogRaces, HullsFindARaceJustWhereTheExactSearchDoes) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must come again.
  const auto below = [&](std::uint32_t end) { return static_cast<std::uint32_t>(random() % end); };
  std::map<Verdict, int> verdicts;
  for (int trial = 0; trial < 150; ++trial) {
    const std::string log = log_of(
        [&](TestRank& own) {
          own.meet();
          for (std::uint32_t at = 1, events = 0; at <= 6; ++at) {
            const StreamId stream = below(2) == 0 ? TestRank::side : none<StreamId>;
            if (below(3) == 0) {
              own.add(EventRecord{stream == TestRank::side ? none<StreamId> : TestRank::side});
              own.wait(at, events++, stream);
            }
            Accesses accesses;
            (below(2) == 0 ? accesses.reads : accesses.writes)
                .push_back(floats(below(6), 1 + below(3), 2 + below(4)));
            own.add(KernelLaunch{line(at), stream, own.text("k"), accesses});
          }
        },
        {.ranks = 1});
    const Verdict verdict = check_log(log).verdict;
    ASSERT_EQ(verdict, check_text(scenario_text_of(log)).verdict) << scenario_text_of(log);
    ++verdicts[verdict];
  }
  EXPECT_GT(std::min(verdicts[Verdict::proved], verdicts[Verdict::violated]), 30);
}

}  // namespace
}  // namespace rehearse::detail::call_log
