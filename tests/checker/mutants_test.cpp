// Every edit of a compiled plan must be caught without sampling numbers, or else do no harm.
#include "tests/checker/mutants.h"
#include "tests/sample_size.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <map>

#include "base/random.h"
#include "checker/values/slices.h"
#include "plan/validate.h"
#include "tests/checker/harm.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

Job sample_graph(const std::string& name) {
  ReadOptions options;
  if (name == "feed_and_fetch") options.params = {{"rows", "3"}, {"columns", "2"}};
  Job job = read_scenario(REHEARSE_SOURCE_DIR "/scenarios/graphs/" + name + ".yaml", options).lower({});
  job.plan.steps = 6;  // More than a host keeps in flight, and than `check` looks at.
  return job;
}

std::vector<std::string> sample_graph_names() {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(REHEARSE_SOURCE_DIR "/scenarios/graphs"))
    names.insert(entry.path().stem());
  return {names.begin(), names.end()};
}

Result checked_without_numbers(const Job& job) {
  return check(
             {[&](const Picker&) { return job; }},
             {.assumptions = assumptions_for(job.plan.world().backend, {}, false), .samples_numbers = false})
      .result;
}

enum class Fate : std::uint8_t { caught, harmless, malformed };

Fate fate_of(const Job& original, const Mutant& mutant) {
  Job job = original;
  mutant.edit(job.plan, job.plan.ranks[mutant.rank]);
  if (refusal_of([&] { validate(job); }) != "no error") return Fate::malformed;
  const Result result = checked_without_numbers(job);
  if (result.verdict == Verdict::proved) {
    EXPECT_EQ(harm_of_edit(original, job, mutant.rank), "") << "proved: " << mutant.what;
    return Fate::harmless;
  }
  EXPECT_EQ(result.verdict, Verdict::violated) << mutant.what;
  // The converse rules out false alarms, and shows that the independent test can fail. It holds for edges
  // only, because a wrong slice may hold the right numbers by chance.
  if (mutant.family == Family::dropped_edge) {
    EXPECT_NE(harm_of_edit(original, job, mutant.rank), "") << "false alarm: " << mutant.what;
  }
  if (mutant.family == Family::wrong_owner) {
    EXPECT_TRUE(error_kinds(result).contains(Kind::ownership)) << mutant.what;
  }
  return Fate::caught;
}

class Mutants : public testing::TestWithParam<std::string> {};

TEST_P(Mutants, SomeOfEachFamilyAreCaughtOrHarmless) {
  const Job job = sample_graph(GetParam());
  ASSERT_EQ(checked_without_numbers(job).verdict, Verdict::proved);
  std::map<Family, std::vector<Mutant>> families;
  for (Mutant& mutant : mutants_of(job.plan)) families[mutant.family].push_back(std::move(mutant));
  EXPECT_EQ(families.size(), 4);
  // The work for one grows as the square of the plan.
  const std::size_t count = std::max<std::size_t>(sample_size(4000) / acts_per_step(job.plan), 2);
  Random random(0);
  std::array<std::size_t, 3> fates{};
  for (auto& [family, mutants] : families) {
    for (std::size_t i = 0; i < std::min(count, mutants.size()); ++i) {
      std::swap(mutants[i], mutants[i + random.below(mutants.size() - i)]);
      const Fate fate = fate_of(job, mutants[i]);
      ++fates[index(fate)];
      // No edge is needed for a plan to be well formed.
      if (family == Family::dropped_edge) {
        EXPECT_NE(fate, Fate::malformed) << mutants[i].what;
      }
    }
  }
  // A mutant that is refused never reaches the checkers, and so shows nothing of them.
  EXPECT_GT(fates[index(Fate::caught)], fates[index(Fate::malformed)]);
}

// It takes minutes. Run it with --gtest_also_run_disabled_tests.
TEST_P(Mutants, DISABLED_AllAreCaughtOrHarmless) {
  const Job job = sample_graph(GetParam());
  std::map<Family, std::array<int, 3>> counts;
  for (const Mutant& mutant : mutants_of(job.plan)) ++counts[mutant.family][index(fate_of(job, mutant))];
  const std::array names{"dropped edges", "loosened orders", "swapped slices", "wrong owners"};
  for (const auto& [family, count] : counts)
    fmt::print("{}: {} caught, {} harmless, {} malformed\n", names[index(family)], count[0], count[1],
               count[2]);
}

INSTANTIATE_TEST_SUITE_P(Graphs, Mutants, testing::ValuesIn(sample_graph_names()),
                         [](const auto& test) { return test.param; });

Task& first_with_role(RankPlan& plan, Role role) { return *std::ranges::find(plan.tasks, role, &Task::role); }

TEST(EditedPlan, AFetchCannotEscapeTheTicksByDroppingItsRole) {
  Job job = sample_graph("asymmetric_io");
  RankPlan& last = job.plan.ranks[Rank{1}];
  std::erase_if(last.edges.items, [&](const Edge& edge) { return last.tasks[edge.to].role == Role::fetch; });
  first_with_role(last, Role::fetch).role = Role::compute;
  EXPECT_EQ(error_kinds(checked_without_numbers(job)), std::set{Kind::tick_order});
}

TEST(EditedPlan, RanksMustFetchInOneLayout) {
  // Rank 0's part is the same in both layouts, so only the other rank can show the fault.
  Job job =
      job_of("ranks: 2\ngraph: |\n  with placement([0, 1]): fetch('y', -feed('x', [1, 1], layout='S0'))");
  auto& work = std::get<Compute>(first_with_role(job.plan.ranks[Rank{0}], Role::fetch).work);
  work.kernel = job.plan.kernels.add(job.plan.kernels[work.kernel]);
  job.plan.kernels[work.kernel].claim->layouts.result = {AxisLayout::split(1)};
  EXPECT_EQ(error_kinds(checked_without_numbers(job)), std::set{Kind::wrong_value});
}

TEST(EditedPlan, AFeedThatIsReadOnlyOnceIsNotCalledProved) {
  Job job = job_of("ranks: 1\ngraph: |\n  with placement([0]): fetch('y', -reader('x', [2]))");
  RankPlan& only = job.plan.ranks[Rank{0}];
  Task& reader = only.tasks[TaskId{0}];
  Buffer& buffer = only.buffers[only.output_of(std::get<Compute>(reader.work))];
  buffer.initially = Initially::input;
  buffer.input = job.plan.function_if<Feed>(reader)->input;
  reader.work = Wait{};
  EXPECT_FALSE(prove_slices(job, PreparedPlan(job.plan)).is_complete);
  EXPECT_EQ(error_kinds(checked(job)), std::set{Kind::wrong_value});
}

TEST(EditedPlan, SwappedCallsOfOneCountAndTwoShapesAreCaughtWithoutNumbers) {
  const std::string messages =
      "  with placement([0]): a, b = -feed('a', [2, 3]), -feed('b', [3, 2])\n"
      "  with placement([1]): fetch('y', a @ b)";
  const std::string sums =
      "  with placement([0, 1]):\n"
      "    for name, shape in [('a', [2, 2, 3]), ('b', [2, 3, 2])]:\n"
      "      fetch(name + '_sum', sum(feed(name, shape, layout='S0'), 0))";
  for (const std::string& script : {messages, sums}) {
    Job job = job_of("ranks: 2\ngraph: |\n" + script);
    ASSERT_EQ(checked_without_numbers(job).verdict, Verdict::proved);
    RankPlan& first = job.plan.ranks[Rank{0}];
    for (Lane& lane : first.lanes.items) {
      if (lane.order.size() == 2 && first.tasks[lane.order[0]].is_call())
        std::swap(lane.order[0], lane.order[1]);
    }
    EXPECT_EQ(error_kinds(checked_without_numbers(job)), std::set{Kind::wrong_value}) << script;
  }
}

TEST(EditedPlan, AQueueThatNothingDrainsIsReportedWithItsStep) {
  for (const std::uint32_t depth : {100, 2'000'000'000}) {
    Job job = sample_graph("asymmetric_io");
    RankPlan& first = job.plan.ranks[Rank{0}];
    const auto launch = id_at<TaskId>(&first_with_role(first, Role::launch) - first.tasks.items.data());
    first.edges.add({launch, none<TaskId>, depth, EdgeKind::queue});
    const Result result = checked_without_numbers(job);
    ASSERT_EQ(error_kinds(result), std::set{Kind::hang});
    EXPECT_NE(explain(result.findings[0]).message.find(fmt::format("in step {},", depth)), std::string::npos)
        << explain(result.findings[0]).message;
  }
}

}  // namespace
}  // namespace rehearse::detail
