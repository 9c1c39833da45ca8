#include <gmock/gmock.h>

#include "commands/simulate.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

// Each of three ranks computes for 1 and passes its value on.
std::string chain_with(const std::string& fault) {
  return "ranks: 3\nfaults: [" + fault + R"(]
program: |
  x = zeros()
  if rank > 0: recv(x, rank - 1)
  compute("F", x, out=x)
  if rank < 2: send(x, rank + 1)
)";
}

Timing timing_with(const std::string& fault, std::uint64_t seed = 0) {
  return simulate_scenario(scenario_of(chain_with(fault)),
                           {.choice = {.seed = seed}, .trace = {.is_saved = false}})
      .timing;
}

TEST(Faults, EachDelayCostsWhatItSays) {
  for (const auto& [fault, makespan] :
       std::map<std::string, double>{{"", 3},
                                     {"late_host: {rank: 1, delay: 5}", 7},
                                     {"slow_rank: {rank: 2, factor: 4}", 6},
                                     {"slow_link: {rank: 0, peer: 1, delay: 2}", 5},
                                     {"slow_link: {rank: 0, peer: 2, delay: 2}", 3},
                                     {"stall: {rank: 1, task: F, delay: 10}", 13}}) {
    const Timing timing = timing_with(fault);
    EXPECT_EQ(timing.makespan, makespan) << fault;
    if (!fault.empty()) {
      EXPECT_EQ(timing.faults.at(0).added, makespan - 3) << fault;
    }
    EXPECT_EQ(checked(chain_with(fault)).verdict, Verdict::proved);
  }
}

TEST(Faults, JitterFollowsTheSeed) {
  const auto makespan = [](std::uint64_t seed) { return timing_with("jitter: {delay: 1}", seed).makespan; };
  EXPECT_EQ(makespan(1), makespan(1));
  EXPECT_NE(makespan(1), makespan(2));
  EXPECT_GT(makespan(1), 3);
}

TEST(Faults, AHaltBlamesItsRankAndNotThoseWhoWait) {
  for (const char* fault : {"crash: {rank: 1, line: 7}", "stall: {rank: 1, task: F}"}) {
    const Result result = checked(chain_with(fault));
    ASSERT_EQ(result.findings.size(), 1) << fault;
    EXPECT_EQ(result.findings[0].culprits, std::vector{Rank{1}});
    EXPECT_THAT(explain(result.findings[0]).message,
                HasSubstr("its kernel `F` (line 7), and rank 2 waits for it"));
  }
}

TEST(Faults, OneCrashIsOneFindingWhoeverWaitsUnderEachModel) {
  EXPECT_EQ(checked(chain_with("crash: {rank: 1, line: 6}")).findings.size(), 1);
}

TEST(Faults, BadOnesAreRefusedAtTheirPlace) {
  for (const auto& [fault, cause] :
       std::map<std::string, std::string>{{"crsh: {rank: 1}", "did you mean `crash`"},
                                          {"crash: {rank: 3}", "there is no rank 3"},
                                          {"crash: {rank: 1, task: G}", "has no task named `G`"},
                                          {"slow_rank: {rank: 1}", "needs a `factor`"},
                                          {"jitter: {delay: -1}", "from 0 to 1e9"}}) {
    EXPECT_THAT(refusal_of([&, &fault = fault] { job_of(chain_with(fault)); }),
                testing::AllOf(HasSubstr("test.yaml:3:"), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace rehearse::detail
