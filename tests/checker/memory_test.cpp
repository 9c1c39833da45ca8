#include <gmock/gmock.h>

#include "sim/peaks.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

Result within(std::uint64_t bytes, const std::string& text) {
  return checked("memory_limit: " + std::to_string(bytes) + "\n" + text);
}

void expect_peak(std::uint64_t bytes, const std::string& text) {
  const Result enough = within(bytes, text);
  EXPECT_EQ(enough.verdict, Verdict::proved) << text;
  EXPECT_EQ(enough.checked.properties.at(Kind::memory), Coverage::proved);
  EXPECT_EQ(error_kinds(within(bytes - 1, text)), std::set{Kind::memory}) << text;
}

TEST(MemoryLimit, CountsTwoStreamsAtTheirWorstOverlap) {
  const std::string first =
      "ranks: 1\nprogram: |\n  compute('F', out=empty(100))\n  done = record()\n  with stream('side'):\n";
  expect_peak(440, first + "    compute('G', out=empty(10))\n");
  expect_peak(400, first + "    wait(done)\n    compute('G', out=empty(10))\n");
}

TEST(MemoryLimit, KernelsThatTakeTurnsNeverOverlap) {
  const auto on = [](const std::string& lane) {
    return "ranks: 1\nrepeats: false\ntasks: |\n  task('a', 0, lane='device')\n  task('b', 0, lane=" + lane +
           ")\n";
  };
  expect_peak(4, on("'device'"));
  expect_peak(8, on("'other'"));
}

TEST(MemoryLimit, AProducerFillsItsWholeDepthHoweverFewStepsAreAsked) {
  expect_peak(9 * 4 + 4, "ranks: 1\nsteps: 1\ntasks: |\n  data(task('make', 0), task('use', 0), depth=9)\n");
}

TEST(MemoryLimit, AReplyFromAnotherRankKeepsTwoValuesApart) {
  expect_peak(404, R"(ranks: 2
groups: {back: [0, 1]}
program: |
  if rank == 0:
      compute('F', out=empty(100))
      send(zeros(0), 1)
      with stream('side'):
          recv(empty(0), 1, group='back')
          compute('G', out=empty(101))
  else:
      recv(empty(0), 0)
      send(zeros(0), 0, group='back')
)");
}

TEST(MemoryLimit, TheExampleShowsTheExcess) {
  const CheckOutcome outcome =
      outcome_of(scenario_of("memory_limit: 1KiB\nranks: 1\nprogram: |\n  for name in 'ab':\n    with "
                             "stream(name): compute(name, out=empty(200))\n"));
  EXPECT_EQ(explain(outcome.result.findings.at(0)).message,
            "rank 0 can hold 1,600 bytes, which is past its limit of 1,024");
  EXPECT_EQ(peaks_of(outcome.example.job->plan, Rank{0}, outcome.example.journals[Rank{0}]).bytes, 1600);
}

TEST(MemoryLimit, IsNotProvedWhileOrdersAreLeft) {
  const Scenario scenario = scenario_of(
      "memory_limit: 127\nranks: 1\nrepeats: false\ntasks: |\n  for i in range(32): task(f't{i}', 0, "
      "lane='device')\n");
  EXPECT_EQ(check(scenario, {{{Model::unbuffered}}, {.runs = 100}}).result.verdict, Verdict::inconclusive);
}

}  // namespace
}  // namespace rehearse::detail
