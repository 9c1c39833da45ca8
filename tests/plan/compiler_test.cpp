#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "checker/values/outputs.h"
#include "graph/graph_builder.h"
#include "plan/compiler/compile.h"
#include "sim/run.h"
#include "sim/schedulers/depth_first.h"
#include "tests/plan/graph_scripts.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

// The collectives and messages of rank 0, by label.
std::string calls_of(const Job& job) {
  std::string calls;
  for (const Task& task : job.plan.ranks[Rank{0}].tasks) {
    const std::string& label = job.plan.names[job.plan.sites[task.site].label];
    if (task.is_call()) calls += (calls.empty() ? "" : " ") + label.substr(0, label.find(' '));
  }
  return calls;
}

TEST(Compiler, EveryConversionOnAMeshIsRight) {
  for (const char* target : {"[[4, 0, 3], [1, 5, 2]]", "[[5, 1], [0, 6]]"}) {
    const std::string script = fmt::format(R"(entries = ["S0", "S1", "B", "P"]
layouts = [[a, b] for a in entries for b in entries]
with placement([[4, 0, 3], [1, 5, 2]]):
  sources = [feed(f"x{{i}}", [5, 2], layout=layout) * 2 for i, layout in enumerate(layouts)]
with placement({}):
  for i, x in enumerate(sources):
    for j, layout in enumerate(layouts):
      fetch(f"y{{i}}_{{j}}", to(x, layout) * 3))",
                                           target);
    EXPECT_EQ(faults_of(scenario_of("ranks: 7", script)), "") << target;
  }
}

TEST(Compiler, ProductsKeepEverySplitOfAMeshOfFiveAxes) {
  const Scenario scenario = scenario_of("ranks: 32", R"(mesh = list(range(world))
for _ in range(4): mesh = [mesh[i:i + 2] for i in range(0, len(mesh), 2)]
with placement(mesh):
  x = feed("x", [4, 2, 4], layout=["S0", "S0", "S1", "S2", "B"])
  fetch("y", x @ variable("w", [4, 2], layout=["B", "B", "B", "S0", "S1"])))");
  EXPECT_EQ(faults_of(scenario), "");
  EXPECT_EQ(calls_of(scenario.lower({})), "all_reduce");
}

TEST(Compiler, TheSampleScenariosAreProved) {
  for (const auto& entry : std::filesystem::directory_iterator(REHEARSE_SOURCE_DIR "/scenarios/graphs")) {
    ReadOptions options;
    if (entry.path().stem() == "feed_and_fetch") options.params = {{"rows", "10"}};
    EXPECT_EQ(faults_of(read_scenario(entry.path().string(), options)), "") << entry.path();
  }
}

TEST(Compiler, ConversionsUseTheMatchingCollective) {
  for (const auto& [from, to, calls] :
       std::initializer_list<std::array<const char*, 3>>{{"P", "B", "all_reduce"},
                                                         {"P", "S1", "reduce_scatter"},
                                                         {"S0", "B", "all_gather"},
                                                         {"S0", "S1", "all_to_all"},
                                                         {"B", "S0", ""}}) {
    const std::string script =
        fmt::format("with placement([0, 1]): fetch('y', to(feed('x', [4, 3], layout='{}'), '{}'))", from, to);
    EXPECT_EQ(calls_of(graph_job_of("ranks: 2", script)), calls) << from << " to " << to;
  }
}

TEST(Compiler, FetchesKeepTheLayoutsThatUsersExpect) {
  for (const auto& [expression, layout] :
       std::initializer_list<std::array<const char*, 2>>{{"relu(rows) + whole", "S0"},
                                                         {"rows @ whole", "S0"},
                                                         {"whole @ columns", "S1"},
                                                         {"transpose(rows, 0, 1)", "S1"},
                                                         {"relu(columns @ rows)", "B"},
                                                         {"columns @ rows + whole", "B"},
                                                         {"sum(rows)", "B"},
                                                         {"sum(rows, 1)", "S0"}}) {
    const Job job = graph_job_of("ranks: 2", fmt::format(R"(with placement([0, 1]):
  rows, columns, whole = [feed(layout, [4, 4], layout=layout) for layout in ["S0", "S1", "B"]]
  fetch("y", {}))",
                                                         expression));
    const auto fetch = std::ranges::find_if(job.plan.kernels, [](const Kernel& kernel) {
      return std::holds_alternative<Fetch>(kernel.function);
    });
    EXPECT_EQ(text_of(fetch->claim.value_or(Claim{}).layouts.result), layout) << expression;
  }
}

constexpr std::string_view pipeline = R"(with placement([0]): h = feed("x", [8, 2])
for stage in range(stages):
  with placement([stage % world]): h = tanh(h @ variable(f"w{stage}", [2, 2]))
with placement([(stages - 1) % world]): minimize(sum(h)))";

std::string pipeline_keys(const std::string& schedule, int ranks, int stages, int microbatches) {
  return fmt::format("ranks: {}\nparams: {{stages: {}}}\nmicrobatches: {}\nschedule: {}", ranks, stages,
                     microbatches, schedule);
}

Timing timing_of(const std::string& schedule, int stages) {
  return simulate_scenario(scenario_of(pipeline_keys(schedule, 4, stages, 8), pipeline), {}).timing;
}

std::string peaks_in(const Timing& timing) {
  Shape peaks;
  for (const Peaks& rank : timing.ranks) peaks.push_back(static_cast<std::int64_t>(rank.live));
  return text_of(peaks);
}

TEST(Compiler, SchedulesKeepTheirPromises) {
  EXPECT_EQ(peaks_in(timing_of("gpipe", 4)), "[8, 8, 8, 8]");
  EXPECT_EQ(peaks_in(timing_of("1f1b", 4)), "[4, 3, 2, 1]");
  EXPECT_EQ(peaks_in(timing_of("interleaved", 8)), "[11, 9, 7, 5]");
  EXPECT_LE(timing_of("1f1b", 4).makespan, timing_of("gpipe", 4).makespan);
  EXPECT_LT(timing_of("zero-bubble", 4).makespan, timing_of("1f1b", 4).makespan);
  EXPECT_LT(timing_of("interleaved", 8).makespan, timing_of("1f1b", 8).makespan);
}

TEST(Compiler, APipelineTakesItsIdealTime) {
  const auto makespan = [](const std::string& keys) {
    const Scenario scenario = scenario_of("ranks: 4\n" + keys, R"(with placement([0]): h = feed("x", [8, 2])
for stage in range(world):
  with placement([stage]): h = tanh(h)
fetch("y", h))");
    return simulate_scenario(scenario, {}).timing.makespan;
  };
  EXPECT_EQ(makespan("microbatches: 8"), 8 + 4 - 1);
  EXPECT_EQ(makespan("steps: 8"), 8 + 4 - 1);
  EXPECT_EQ(makespan("steps: 8\nclient: single\nexecution: eager"), 8 * 4);
}

TEST(Compiler, ThePlanDoesNotGrowWithTheMicrobatches) {
  const auto tasks = [](int microbatches) {
    return graph_job_of(pipeline_keys("1f1b", 2, 2, microbatches), pipeline).plan.ranks[Rank{1}].tasks.size();
  };
  EXPECT_EQ(tasks(2), tasks(8));
}

TEST(Compiler, OneStageHasNoPipelineMachinery) {
  for (const char* schedule : {"1f1b", "interleaved", "zero-bubble"}) {
    const RankPlan plan = graph_job_of(pipeline_keys(schedule, 1, 3, 4), pipeline).plan.ranks[Rank{0}];
    EXPECT_TRUE(std::ranges::none_of(plan.tasks, &Task::is_call)) << schedule;
    EXPECT_EQ(std::ranges::max(plan.buffers, {}, &Buffer::slots).slots, 1) << schedule;
  }
}

TEST(Compiler, AHostLaunchesFourStepsAheadAndNoMore) {
  const Job job = graph_job_of("steps: 9\n" + pipeline_keys("1f1b", 2, 2, 2), pipeline);
  const PreparedPlan prepared(job.plan);
  for (const Rank rank : job.plan.ranks.ids()) {
    const auto& tasks = job.plan.ranks[rank].tasks;
    const auto finish = id_at<TaskId>(std::ranges::find(tasks, Role::finish, &Task::role) - tasks.begin());
    const Moment first_finish = start_of(prepared.acts.id(rank, finish, 0));
    DepthFirstScheduler scheduler(first_finish);
    const std::vector<Moment> order =
        simulate(prepared, Joins(prepared.pairing, Model::unbuffered), scheduler).order;
    const auto is_launch = [&](Moment moment) {
      const ActId act = act_of(moment);
      return moment == start_of(act) && prepared.acts[act].rank == rank &&
             prepared.acts.task(act).role == Role::launch;
    };
    EXPECT_EQ(std::count_if(order.begin(), std::ranges::find(order, first_finish), is_launch), 4);
  }
}

TEST(Compiler, AProofCostsTheSameForAnyNumberOfSteps) {
  const Scenario scenario = scenario_of("steps: 10**9\n" + pipeline_keys("1f1b", 2, 2, 2), pipeline);
  EXPECT_EQ(check_scenario(scenario, {}).verdict, Verdict::proved);
  EXPECT_NE(refusal_of([&] { simulate_scenario(scenario, {}); }).find("--max-tasks"), std::string::npos);
}

TEST(Compiler, EveryClientAndScheduleFetchesTheSameInTheOrderAsked) {
  const auto fetches_under = [](const std::string& keys) {
    std::vector<std::pair<std::string, Tensor>> fetched;
    SimulationOptions options;
    options.fetches.on_fetches = [&](const Plan& plan, const Fetches& fetches) {
      for (const Fetched& one : fetches[Rank{0}])
        fetched.emplace_back(name_fetched_by(plan, Rank{0}, one.task), one.value);
    };
    simulate_scenario(scenario_of("ranks: 3\nsteps: 3\nmicrobatches: 2\n" + keys, R"(with placement([2, 1]):
  h = tanh(feed("x", [6, 2], layout="S0") @ variable("w", [2, 2]))
with placement([0]):
  early = h * 2
  loss = mse_loss(early, feed("target", [6, 2]))
  fetch("loss", loss)
  fetch("early", early)
  minimize(loss, lr=0.5))"),
                      options);
    return fetched;
  };
  const auto expected = fetches_under("client: multi");
  ASSERT_EQ(expected.size(), 6);
  for (const char* keys : {"client: single", "client: single\nexecution: eager", "schedule: gpipe",
                           "schedule: interleaved", "schedule: zero-bubble", "backend: gloo"}) {
    EXPECT_EQ(fetches_under(keys), expected) << keys;
  }
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_EQ(expected[i].first, i % 2 == 0 ? "loss" : "early");
}

TEST(Compiler, AWrongFeedIsRefusedByName) {
  const Scenario scenario = scenario_of(
      "ranks: 1", "with placement([0]): fetch('y', feed('images', [2, 3]) + reader('noise', [2, 3]))");
  for (const auto& [name, type, expected] :
       std::initializer_list<std::tuple<const char*, TensorType, const char*>>{
           {"image", {DType::f32, {2, 3}}, "`images`"},
           {"images", {DType::f32, {3, 2}}, "shape [2, 3]"},
           {"images", {DType::f64, {2, 3}}, "dtype f32"},
           {"noise", {DType::f32, {2, 3}}, "is a reader"}}) {
    SimulationOptions options;
    options.feeds.tensors[name] = Tensor(type);
    const std::string refusal = refusal_of([&] { simulate_scenario(scenario, options); });
    EXPECT_NE(refusal.find(expected), std::string::npos) << refusal;
  }
}

TEST(Compiler, ASchedulesFileMustFitTheGraph) {
  const Scratch scratch;
  const auto outcome = [&](std::string_view csv, int stages, int microbatches) {
    const std::string keys = pipeline_keys(scratch.write("s.csv", csv), 2, stages, microbatches);
    std::string faults;
    const std::string refusal = refusal_of([&] { faults = faults_of(scenario_of(keys, pipeline)); });
    return refusal == "no error" ? faults : refusal;
  };
  const std::string_view reversed = "0F0,0F1,0B1,0B0\n1F0,1F1,1B1,1B0\n";
  EXPECT_EQ(outcome(reversed, 2, 2), "");
  for (const auto& [actual, expected] : std::initializer_list<std::pair<std::string, const char*>>{
           {outcome(reversed, 2, 4), "has 2 micro-batches, but the graph has `microbatches: 4`"},
           {outcome(reversed, 3, 2), "has 2 stages, but the graph's placements make 3"},
           {outcome("0F0,0B0\n1F0,1B0\n2F0,2B0\n", 3, 1), "stages 0 and 2 on different ranks"},
           {outcome("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n", 2, 2), "s.csv:1:5: `0B0` can never start"},
           {outcome("0F0,0F1,0B0,0B1\n1F0,1F1,1B0\n", 2, 2), "1B1"}}) {
    EXPECT_NE(actual.find(expected), std::string::npos) << actual;
  }
}

TEST(Compiler, NeedsNoScriptAndSwapsVariablesSafely) {
  GraphBuilder builder(/*rank_count=*/2, /*steps=*/3);
  builder.context.placement = builder.placement(placement_of({Rank{1}, Rank{0}}));
  const NodeId a = builder.variable("a", {DType::f32, {4}}, {}, {AxisLayout::split(0)});
  const NodeId b = builder.variable("b", {DType::f32, {4}}, {}, {AxisLayout::split(0)});
  builder.update(a, b);
  builder.update(b, a);
  builder.fetch("y", builder.to(a, {AxisLayout::broadcast()}));
  Job job = compile(std::move(builder).finish(), {.rank_count = 2});
  EXPECT_EQ(faults_of({.lower = [&](const Picker&) { return job; }}), "");
}

}  // namespace
}  // namespace rehearse::detail
