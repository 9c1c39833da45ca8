#include "checker/shrink/shrink.h"

#include <gmock/gmock.h>

#include "formats/scenario/tasks/write.h"
#include "fuzz/properties.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

// Twenty rounds of a ring, with one line that differs between the faulty job and the right one.
std::string ring_with(const std::string& sending) {
  return R"(ranks: 6
backend: gloo
program: |
  x = feed(f"x{rank}")
  for turn in range(20):
      x, y = compute("F", x), empty()
      is_odd = rank == 3 and turn == 11
      h = )" +
         sending + R"(
      recv(y, (rank - 1) % world)
      wait(h)
      x = y
  fetch(f"y{rank}", x)
reference: |
  x = [feed(f"x{r}") for r in range(world)]
  for turn in range(20): x = [compute("F", x[r - 1]) for r in range(world)]
  for r in range(world): fetch(f"y{r}", x[r], ranks=[r])
)";
}

Shrunk shrunk_to(std::size_t tasks, std::size_t ranks, Kind kind, const std::string& text) {
  Shrunk shrunk = shrink(job_of(text), {{{Model::unbuffered}}}).value();
  const std::string written = as_tasks_scenario(shrunk.job, std::array{Model::unbuffered});
  EXPECT_EQ(acts_per_step(shrunk.job.plan), tasks) << written;
  EXPECT_EQ(shrunk.job.plan.ranks.size(), ranks) << written;
  EXPECT_TRUE(error_kinds(checked(written.substr(written.find('\n')))).contains(kind)) << written;
  return shrunk;
}

TEST(Shrink, AStrayMessageKeepsTheReceiveThatMissesIt) {
  const Shrunk shrunk =
      shrunk_to(2, 3, Kind::hang, ring_with("isend(x, 1 if is_odd else (rank + 1) % world)"));
  EXPECT_EQ(shrunk.ranks_before, (std::vector{Rank{1}, Rank{3}, Rank{4}}));
  EXPECT_TRUE(
      passes_when_undone(job_of(ring_with("isend(x, (rank + 1) % world)")), shrunk, Model::unbuffered));
}

TEST(Shrink, ACycleStaysACycle) {
  const Shrunk shrunk = shrunk_to(4, 2, Kind::hang,
                                  "ranks: 8\nprogram: |\n  for i in range(30): all_reduce(compute('F'))\n  "
                                  "send(zeros(), rank ^ 1)\n  recv(empty(), rank ^ 1)\n");
  EXPECT_EQ(explain(shrunk.finding).message, "ranks 0 and 1 wait for each other");
}

TEST(Shrink, ACycleInEveryActLeavesOneAndNamesItsDepth) {
  const Shrunk shrunk =
      shrunk_to(2, 1, Kind::hang,
                "ranks: 1\ntasks: control(task('a', 0, acts=200), task('b', 0, acts=200), depth=0)\n");
  EXPECT_THAT(as_tasks_scenario(shrunk.job, {}), testing::HasSubstr("the depth 0 of"));
}

TEST(Shrink, AWrongValueLosesItsHistory) {
  const Shrunk shrunk =
      shrunk_to(4, 2, Kind::wrong_value, ring_with("isend(zeros() if is_odd else x, (rank + 1) % world)"));
  EXPECT_EQ(shrunk.ranks_before, (std::vector{Rank{3}, Rank{4}}));
}

TEST(Shrink, AKernelsNameChangesNothing) {
  for (const std::string name : {"G", "nothing wrote", "fetch `y`"}) {
    std::string text = ring_with("isend(zeros() if is_odd else x, (rank + 1) % world)");
    for (std::size_t at = 0; (at = text.find("\"F\"", at)) != std::string::npos;)
      text.replace(at + 1, 1, name);
    shrunk_to(4, 2, Kind::wrong_value, text);
  }
}

TEST(Shrink, ACollectiveLosesItsBystanders) {
  shrunk_to(1, 2, Kind::hang, "ranks: 64\nprogram: |\n  if rank != 40: all_gather(empty(64), zeros())\n");
  shrunk_to(2, 2, Kind::mismatch,
            "ranks: 64\nprogram: |\n  barrier()\n  all_reduce(zeros(2 if rank == 40 else 1))\n");
}

TEST(Shrink, AnIntruderStaysAnIntruder) {
  const Shrunk shrunk = shrunk_to(2, 2, Kind::ownership,
                                  "ranks: 5\nprogram: |\n  if rank in (1, 4): fetch('y', "
                                  "zeros())\nreference: |\n  fetch('y', zeros(), ranks=[1])\n");
  EXPECT_EQ(explain(shrunk.finding).message, "rank 1 fetches `y` without owning it");
}

TEST(Shrink, ACrashKeepsItsPlace) {
  shrunk_to(1, 1, Kind::hang,
            "faults: [crash: {rank: 2, task: F, skip: 7}]\n" + ring_with("isend(x, (rank + 1) % world)"));
}

TEST(Shrink, MemoryKeepsWhatIsHeldTogether) {
  shrunk_to(3, 1, Kind::memory,
            "ranks: 2\nmemory_limit: 1000\nprogram: |\n  for i in range(12):\n    with stream(f's{i}'): "
            "compute('F', out=empty(100))\n");
}

TEST(Shrink, ARightJobHasNothingToShrink) {
  EXPECT_FALSE(shrink(job_of(ring_with("isend(x, (rank + 1) % world)")), {{{Model::unbuffered}}}));
}

}  // namespace
}  // namespace rehearse::detail
