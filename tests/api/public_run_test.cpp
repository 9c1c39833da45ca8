#include <csignal>

#include "exec/supervisor/launcher.h"
#include "tests/api/public_support.h"

namespace rehearse {
namespace {

using testing::HasSubstr;

// One after another, so that under `mpirun` the same ranks must get over each ending.
TEST(PublicRun, HangsFailsAndThenPasses) {
  const Result hung = run(Scenario::from_text(both_send_first), {.timeout_seconds = 0.5});
  ASSERT_TRUE(hung.has(Kind::hang)) << hung;
  EXPECT_THAT(hung.findings[0].ranks, testing::ElementsAre(0, 1));
  EXPECT_EQ(hung.findings[0].locations[0].line, 5);
  EXPECT_EQ(replay(hung.trace).digest, hung.digest);

  const Scenario scenario = graph_through("square");
  EXPECT_EQ(public_refusal([&] {
              run(scenario, {.feeds = {{"x", f64_vector({1, 2, 13})}}});
            }),
            "on rank 1: the kernel of `square` failed: unlucky");

  const Result result = run(scenario, {.feeds = {{"x", f64_vector({1, 2, 3})}}, .fetches = {"y"}});
  ASSERT_EQ(result, Verdict::passed);
  EXPECT_EQ(result.fetched("y", 0, 1), f64_vector({1, 4}));
  EXPECT_EQ(result.fetched("y", 1, 0), f64_vector({9}));
}

TEST(PublicRun, TheSameHoldsUnderMpirun) {
  if (detail::launched_rank()) {
    EXPECT_THAT(public_refusal([] { run(Graph()); }), HasSubstr("is for 1 rank, but mpirun started 2"));
    return;
  }
  const std::vector<std::string> arguments{"--gtest_filter=PublicRun.*", "--gtest_brief=1"};
  EXPECT_EQ(detail::launch_ranks(2, arguments, detail::Seconds(60)), 0);
}

TEST(PublicRun, LeavesTheProcessAsItWas) {
  if (detail::launched_rank()) return;
  const auto handler = [] {
    struct sigaction action {};
    sigaction(SIGTERM, nullptr, &action);
    return action.sa_handler;
  };
  const auto before = handler();
  EXPECT_EQ(run(graph_through("square")), Verdict::passed);
  EXPECT_EQ(handler(), before);
  EXPECT_EQ(std::getenv("REHEARSE_STATUS_FILE"), nullptr);
}

}  // namespace
}  // namespace rehearse
