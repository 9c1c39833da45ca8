#include <gmock/gmock.h>

#include "base/parallel.h"
#include "report/json.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

// A ring that is large enough to be shared among threads. Later ranks bring names, types, channels and sites
// of their own, in another order than the first. `ending` is the script's last line.
std::string large_ring(const std::string& ending, const std::string& backend = "gloo") {
  return "ranks: 24\nbackend: " + backend + R"yaml(
groups: {odd: "range(1, world, 2)"}
program: |
  if rank >= 17:
      late = zeros(rank)
      with stream("main"):
          fill(late, f"late{rank % 3}")
  x = feed(f"x{rank}")
  for turn in range(300):
      y = empty()
      sent = isend(x, (rank + 1) % world, tag=turn % 2)
      recv(y, (rank - 1) % world, tag=turn % 2)
      wait(sent)
      x = compute(f"F{rank // 5}", y, cost=rank % 3)
  if rank % 2 == 1:
      all_reduce(x, group="odd")
  fetch(f"y{rank}", x)
  )yaml" +
         ending + "\n";
}

template <class Work>
auto on_threads(std::uint32_t threads, const Work& work) {
  const ThreadLimit limit(threads);
  EXPECT_EQ(threads_for(1'000'000), threads);
  return work();
}

TEST(Threads, LowerTheSamePlan) {
  for (const std::string backend : {"gloo", "nccl-lazy"}) {
    const auto lower = [&] { return job_of(large_ring("isend(zeros(), rank)", backend)); };
    const Job alone = on_threads(1, lower);
    const Job shared = on_threads(3, lower);
    EXPECT_TRUE(shared.plan.ranks == alone.plan.ranks);
    EXPECT_TRUE(shared.plan.sites == alone.plan.sites);
    EXPECT_TRUE(shared.plan.types == alone.plan.types);
    EXPECT_TRUE(shared.plan.kernels == alone.plan.kernels);
    EXPECT_TRUE(shared.plan.inputs == alone.plan.inputs);
    EXPECT_TRUE(shared.plan.channels == alone.plan.channels);
    EXPECT_EQ(shared.plan.names.items, alone.plan.names.items);
    ASSERT_EQ(shared.findings.size(), backend == "gloo" ? 2 : 0);
    if (backend == "gloo") {
      EXPECT_EQ(shared.findings[0].ranks, alone.findings[0].ranks);
      EXPECT_EQ(shared.findings[1].ranks, alone.findings[1].ranks);
    }
  }
}

TEST(Threads, GiveTheFirstRanksError) {
  const auto lower = [] { return job_of(large_ring("assert rank not in (9, 20)")); };
  EXPECT_THAT([&] { on_threads(3, lower); }, testing::ThrowsMessage<InputError>(HasSubstr("on rank 9:")));
}

TEST(Threads, ShareTheLimitOnTasksExactly) {
  const std::string text =
      large_ring("[zeros() for _ in range(rank)] and [free(x) for _ in range(20 * rank)]");
  const auto lower_within = [&](std::uint64_t tasks) {
    ReadOptions options;
    options.limits.tasks.most = tasks;
    return on_threads(3, [&] { return lower_with_seed(scenario_of(text, options), 0); });
  };
  const std::uint64_t tasks = task_count(job_of(text).plan);
  EXPECT_EQ(task_count(lower_within(tasks).plan), tasks);
  EXPECT_THROW(lower_within(tasks - 1), InputError);
}

TEST(Threads, FindTheSameFaults) {
  const std::pair<std::string, std::set<Kind>> cases[] = {
      {"pass", {}},
      {"if rank in (7, 22): wait([isend(x, rank + 1), copy(y, out=x)][0])\n  if rank in (8, 23): recv(y, "
       "rank - 1)",
       {Kind::race}},
      {"all_reduce(zeros(2 if rank == 21 else 1))", {Kind::mismatch}},
      {"if rank == 13: recv(y, 14)", {Kind::hang}},
      {"if rank == 19: fetch('z', empty())", {Kind::wrong_value}}};
  for (const auto& [ending, kinds] : cases) {
    const Scenario scenario = scenario_of(large_ring(ending));
    const auto result_with = [&](std::uint32_t threads) {
      return check(scenario, {.assumptions = {{Model::unbuffered}, {Model::buffered}}, .threads = threads})
          .result;
    };
    const Result shared = result_with(3);
    EXPECT_EQ(error_kinds(shared), kinds) << ending;
    EXPECT_EQ(as_json(shared), as_json(result_with(1))) << ending;
  }
}

}  // namespace
}  // namespace rehearse::detail
