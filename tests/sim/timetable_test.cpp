#include "sim/timing/timetable.h"

#include <gmock/gmock.h>

#include "commands/simulate.h"
#include "sim/timing/timed_run.h"
#include "sim/timing/timed_scheduler.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

// A pipeline with a second stream, and with enough tasks for `sim` to use a timetable.
constexpr const char* long_pipeline = R"yaml(ranks: 8
program: |
  for m in range(1700):
      x = zeros()
      if rank > 0:
          recv(x, rank - 1)
      with stream("side"):
          compute("S", cost=0.5)
      y = compute("F", x, cost=1 + rank % 3)
      y = compute("G", y, cost=m % 2)
      if rank < world - 1:
          send(y, rank + 1)
)yaml";

TEST(Timetable, GivesWayToASeedThatOrdersTies) {
  const SimResult one = simulate_scenario(scenario_of(long_pipeline), {.choice = {.seed = 1}});
  const SimResult two = simulate_scenario(scenario_of(long_pipeline), {.choice = {.seed = 2}});
  EXPECT_NE(one.digest, two.digest);
  EXPECT_EQ(one.timing.makespan, two.timing.makespan);
}

TEST(Timetable, GivesALargeRunTheFiguresOfTheClock) {
  const Job job = job_of(long_pipeline);
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  ASSERT_EQ(time_in_any_order(job, prepared, joins, 0).run.order, timetable_of(prepared, joins).run.order);
  TimedScheduler clock(job, prepared, joins, 0);
  simulate(prepared, joins, clock);

  const SimResult result = simulate_scenario(scenario_of(long_pipeline), {});
  EXPECT_EQ(result.verdict, Verdict::passed);
  EXPECT_EQ(result.timing.makespan, clock.now());
  EXPECT_NEAR(result.timing.bubble, clock.bubble(), 1e-12);
  // What is drawn is the same run, and the rules allow it.
  const TimedRun drawn = time_freely(job, prepared, joins, 0);
  EXPECT_TRUE(
      std::ranges::is_sorted(drawn.run.order, {}, [&](Moment moment) { return drawn.times[moment]; }));
  const Journals journals = journals_of(prepared, drawn.run);
  EXPECT_EQ(result.digest, digest_of(journals));
  EXPECT_EQ(replay(prepared, joins, journals).ending, Ending::finished);
  EXPECT_EQ(result.timing.ranks[3].bytes, peaks_of(job.plan, Rank{3}, journals[Rank{3}]).bytes);
  EXPECT_EQ(simulate_scenario(scenario_of(long_pipeline), {.threads = 1}).digest, result.digest);
}

TEST(Peaks, OfAProgramAreThoseOfItsHoldingsAtEachPointOfARun) {
  const Job job = job_of(R"yaml(ranks: 2
program: |
  kept = [compute("F", zeros(3 + m)) for m in range(4)]
  for x in kept:
      with stream("side"):
          y = compute("G", x[1:], x, cost=2)
      all_reduce(x)
      add(y, y, out=y)
      free(y)
)yaml");
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, Model::unbuffered);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const std::vector<Event> journal =
        journals_of(prepared, time_freely(job, prepared, joins, seed).run)[Rank{1}];
    Holdings holdings(job.plan, Rank{1});
    Peaks most;
    for (std::size_t events = 1; events <= journal.size(); ++events) {
      holdings.apply(journal[events - 1]);
      most = {std::max(most.live, holdings.held().live), std::max(most.bytes, holdings.held().bytes)};
      const Peaks peaks = peaks_of(job.plan, Rank{1}, std::span(journal).first(events));
      EXPECT_EQ(peaks.live, most.live);
      EXPECT_EQ(peaks.bytes, most.bytes);
    }
    EXPECT_GE(most.live, 4);
  }
}

TEST(Timetable, IsNotForTasksThatTakeTurns) {
  const auto has_one = [](const std::string& lane, Model model) {
    const Job job =
        job_of("ranks: 1\ntasks: |\n  task('a', 0, lane='x')\n  task('b', 0, lane='" + lane + "')\n");
    const PreparedPlan prepared(job.plan);
    return has_timetable(prepared, Joins(prepared.pairing, model));
  };
  EXPECT_TRUE(has_one("y", Model::unbuffered));
  EXPECT_FALSE(has_one("x", Model::unbuffered));
  EXPECT_FALSE(has_one("y", Model::one_call_at_a_time));
}

}  // namespace
}  // namespace rehearse::detail
