#include <gmock/gmock.h>

#include "checker/edges.h"
#include "report/json.h"
#include "report/text.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* both_send_first = R"(ranks: 2
program: |
  peer = 1 - rank
  send(feed("x"), peer)
  recv(empty(), peer)
)";

TEST(Hang, ExplainsEachLinkOfTheCycle) {
  EXPECT_THAT(as_text(checked(both_send_first), {}),
              testing::StartsWith(R"(error[hang]: ranks 0 and 1 wait for each other
 --> test.yaml:5:3
  |
5 |   send(feed("x"), peer)
  |   ^^^^^^^^^^^^^^^^^^^^^ ranks 0 and 1 stop here
6 |   recv(empty(), peer)
  |   ------------------- never starts
  = rank 0's send to 1 (line 5) needs rank 1's recv from 0 (line 6)
  = that recv is queued behind rank 1's send to 0 (line 5) in group `world`
  = that send needs rank 0's recv from 1 (line 6)
  = that recv is queued behind rank 0's send to 1 (line 5) in group `world`, which closes the cycle
note: occurs under `unbuffered`, `fused_batches` and `first_use`, not under `buffered`; small messages may hide it
help: put lines 5 and 6 in one `with batch():`
)"));
}

TEST(Blame, FallsOnTheFewAndNotOnThoseWhoWait) {
  const auto culprits = [](const std::string& line) {
    const Result result = checked("ranks: 5\nprogram: |\n  " + line + "\n");
    EXPECT_EQ(result.findings.size(), 1U) << line;
    return result.findings.at(0).culprits;
  };
  EXPECT_THAT(culprits("if rank != 3: barrier()"), ElementsAre(Rank{3}));
  EXPECT_THAT(culprits("if rank == 3: barrier()"), ElementsAre(Rank{3}));
  EXPECT_THAT(culprits("all_reduce(zeros(2 if rank == 1 else 1))"), ElementsAre(Rank{1}));
  EXPECT_THAT(culprits("[recv(empty(), 1 - rank) for _ in range(rank < 2)]; barrier()"),
              ElementsAre(Rank{0}, Rank{1}));
}

TEST(Blame, NamesTheCauseAndNotWhatFollowsFromIt) {
  const std::string reference = "reference: |\n  fetch('y', feed('right'))\n";
  const std::string mismatch =
      "ranks: 2\nprogram: |\n  x = feed('x', count=1 + rank)\n  all_reduce(x)\n  fetch('y', x)\n  if rank: "
      "barrier()\n";
  EXPECT_THAT(error_kinds(checked(mismatch + reference)), ElementsAre(Kind::mismatch));
  const std::string race = "ranks: 1\nprogram: |\n  x = compute('F')\n  with stream('s'): fetch('y', x)\n";
  EXPECT_THAT(error_kinds(checked(race + reference)), ElementsAre(Kind::race));
}

TEST(Race, AReplyFromAnotherRankOrdersTwoStreams) {
  const std::string text = R"(ranks: 2
groups: {back: [0, 1]}
params: {reply_depends: 1}
program: |
  if rank == 0:
      x = compute("F")
      send(zeros(), 1)
      with stream("side"):
          recv(empty(), 1, group="back")
          compute("G", x)
  else:
      request = irecv(empty(), 0)
      if reply_depends: wait(request)
      send(zeros(), 0, group="back")
)";
  EXPECT_EQ(checked(text).verdict, Verdict::proved);
  EXPECT_THAT(error_kinds(outcome_of(scenario_of(text, {.params = {{"reply_depends", "0"}}})).result),
              ElementsAre(Kind::race));
}

TEST(Race, TheExampleHasTheTwoAccessesOverlap) {
  const Example example =
      outcome_of(
          scenario_of("ranks: 1\nprogram: |\n  x = compute('F')\n  with stream('s'): compute('G', x)\n"))
          .example;
  const Event first{TaskId{0}, Phase::start};
  EXPECT_THAT(example.journals[Rank{0}],
              ElementsAre(first, Event{TaskId{1}, Phase::start}, Event{TaskId{1}, Phase::finish},
                          Event{TaskId{0}, Phase::finish}));
}

TEST(WrongValue, PointsAtTheFirstKernelThatMisreads) {
  const Result result = checked(R"(ranks: 1
program: |
  h = compute("minus", feed("b"), feed("a"))
  fetch("y", compute("G", compute("F", h)))
reference: |
  fetch("y", compute("G", compute("F", compute("minus", feed("a"), feed("b")))))
)");
  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(explain(result.findings[0]).message, "rank 0's kernel `minus` (line 4) reads a wrong value");
  EXPECT_THAT(explain(result.findings[0]).reasons[0], HasSubstr("`a`"));
}

TEST(Verdict, IsNeverProvedWhileAChoiceIsUntried) {
  const Scenario picks =
      scenario_of("ranks: 1\nprogram: |\n  for i in range(3): compute(choose(['F', 'G']))\n");
  const auto verdict_within = [&](std::uint64_t runs) {
    return check(picks, {{{Model::unbuffered}}, {.runs = runs}}).result.verdict;
  };
  EXPECT_EQ(verdict_within(8), Verdict::proved);
  EXPECT_EQ(verdict_within(7), Verdict::inconclusive);
}

TEST(Verdict, FindsAFaultInTheLastCombinationOfPicks) {
  const Result result =
      checked("ranks: 2\nprogram: |\n  if any_order([1, 2, 3]) == [3, 2, 1] and rank == 1: barrier()\n");
  EXPECT_THAT(error_kinds(result), ElementsAre(Kind::hang));
  EXPECT_THAT(explain(result.findings[0]).notes, testing::Contains(HasSubstr("picks")));
}

TEST(Queues, AnOverflowIsFoundAtItsStepHoweverFarThatIs) {
  const auto message = [](const std::string& edges) {
    const Result result =
        checked("ranks: 1\ntasks: |\n  a, b = task('a', 0, acts=2), task('b', 0)\n  control(a, b)\n  " +
                edges + "\n");
    return result.findings.empty() ? "" : explain(result.findings[0]).message;
  };
  EXPECT_THAT(message("queue(a, None, 128)"), HasSubstr("blocks for ever in step 64,"));
  EXPECT_THAT(message("queue(a, b, 8)"), HasSubstr("blocks for ever in step 7,"));
  EXPECT_THAT(message("queue(a, None, 1000000000)"), HasSubstr("blocks for ever in step 500000000,"));
}

TEST(Identity, AReaderThatRunsBeforeItsWriterGetsAnotherStepsValue) {
  Job job = job_of("ranks: 1\ntasks: |\n  data(task('a', 0), task('b', 0))\n");
  EXPECT_EQ(checked(job).verdict, Verdict::proved);
  Edge& edge = job.plan.ranks[Rank{0}].edges[EdgeId{0}];
  std::swap(edge.from, edge.to);
  EXPECT_THAT(error_kinds(checked(job)), ElementsAre(Kind::wrong_value));
}

TEST(Edges, EachIsNeededForAPropertyOrRedundant) {
  const Scenario scenario = scenario_of(R"(ranks: 2
tasks: |
  source, sink = task("source", 0, role="source_tick"), task("sink", 0, role="sink_tick")
  x, far = task("x", 0, role="feed"), task("far", 1)
  control(source, x)
  data(x, far)
  control(far, sink)
  control(source, sink)
)");
  const EdgeOutcome outcome = check_edges(scenario, {{{Model::unbuffered}}});
  std::vector<std::pair<std::uint32_t, std::set<Kind>>> needs;
  for (const EdgeNeed& edge : outcome.edges.value())
    needs.emplace_back(edge.place.location.line, edge.properties);
  const std::set<Kind> ticks{Kind::tick_order};
  EXPECT_THAT(needs,
              ElementsAre(std::pair(6U, ticks), std::pair(8U, ticks), std::pair(9U, std::set<Kind>{})));
}

TEST(Reports, KeepAUsersTextAsText) {
  const Result result = checked("ranks: 1\nprogram: |\n  fetch('\\x1b[2J\"<y>', empty())\n");
  EXPECT_THAT(as_text(result, {}), testing::AllOf(Not(HasSubstr("\x1b")), HasSubstr("`\\x1b[2J\"<y>`")));
  EXPECT_THAT(as_json(result), HasSubstr(R"(`\u001b[2J\"<y>`)"));
  const TestResult test{"a<b>.yaml", "proved", CheckResult{result}};
  EXPECT_THAT(as_junit({&test, 1}), testing::AllOf(Not(HasSubstr("<y>")), HasSubstr("a&lt;b&gt;.yaml")));
}

}  // namespace
}  // namespace rehearse::detail
