#include "tests/api/public_support.h"
#include "tests/scratch.h"

namespace rehearse {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(PublicGraph, FetchesComeByRankAndStepInTheOrderAsked) {
  Graph graph({.ranks = 3, .steps = 2});
  graph.place({2, 1});
  const Value x = graph.feed("x", {3}, {.dtype = DType::f64, .layout = "S0"});
  const Value y = graph.feed("y", {3}, {.dtype = DType::f64});
  graph.fetch("z", x + y);
  graph.fetch("unasked", -x);
  graph.fetch("a", 2 * x - y / 10);
  const Result result = simulate(
      graph,
      {.feeds = {{"y", f64_vector({10, 20, 30})}, {"x", f64_vector({1, 2, 3})}}, .fetches = {"a", "z"}});
  ASSERT_EQ(result, Verdict::passed);
  EXPECT_EQ(result.fetches.size(), 8U);
  EXPECT_THAT(result.fetches_of(2, 1), ElementsAre(Field(&Fetch::name, "a"), Field(&Fetch::name, "z")));
  EXPECT_THAT(result.fetches_of(0, 1), IsEmpty());
  EXPECT_EQ(result.fetched("a", 2), f64_vector({1, 2}));
  EXPECT_EQ(result.fetched("z", 1, 1), f64_vector({33}));
  EXPECT_EQ(public_refusal([&] { result.fetched("z", 0); }), "rank 0 did not fetch `z` in step 0");
  EXPECT_THAT(public_refusal([&] { result.fetched("unasked", 1); }), HasSubstr("among the `fetches`"));
}

// The loss is w * w from w = 3, so its slope is 6.
double weight_after_a_step(const std::variant<Sgd, AdamW>& optimizer) {
  Graph graph({.steps = 2});
  const Value w = graph.variable("w", {}, {.dtype = DType::f64, .init = 3.0});
  graph.fetch("w", w);
  graph.minimize(call("square", {w}), optimizer);
  return simulate(graph, {.fetches = {"w"}}).fetched("w", 0, 1).values<double>()[0];
}

TEST(PublicGraph, OptimizersTakeTheirSettings) {
  EXPECT_NEAR(weight_after_a_step(Sgd{.lr = 0.1, .weight_decay = 1}), 3 - 0.1 * (6 + 3), 1e-12);
  EXPECT_NEAR(weight_after_a_step(AdamW{.lr = 0.1, .eps = 2, .weight_decay = 0.5}), 3 * 0.95 - 0.1 * 6 / 8,
              1e-12);
}

TEST(PublicGraph, TrainsInBf16AndClips) {
  Graph graph({.ranks = 2, .steps = 2});
  const Tensor first = Tensor({2}, std::vector<float>{3, 4}).to(DType::bf16);
  const Value w = graph.variable("w", {2}, {.dtype = DType::bf16, .layout = "S0", .init = first});
  graph.fetch("w", graph.to(w, "B"));
  const Sgd sgd{.lr = 1, .max_grad_norm = 2.5, .loss_scale = 8};
  graph.fetch("norm", graph.minimize(call("sum", {w * w}), sgd).value());
  const Result result = simulate(graph, {.fetches = {"w", "norm"}});
  EXPECT_EQ(result.fetched("norm", 1, 0), Tensor({}, std::vector<float>{10}));
  EXPECT_EQ(testing::PrintToString(result.fetched("w", 1, 1)), "bf16[2] {1.5, 2}");
  EXPECT_EQ(Tensor::random({DType::f16, {3}}), Tensor::random({DType::f32, {3}}).to(DType::f16));
}

Graph pipeline_on_a_mesh(const GraphOptions& options) {
  Graph graph(options);
  graph.place_on_mesh({{0, 1}, {2, 3}});
  const Value hidden = matmul(graph.feed("x", {8, 3}, {.layout = {"S0", "B"}}),
                              graph.variable("w", {3, 4}, {.layout = {"B", "S1"}}));
  graph.place({4});
  const Value loss = call("mean", {call("gelu", {hidden})});
  graph.fetch("loss", loss);
  graph.minimize(loss, AdamW{});
  return graph;
}

TEST(PublicGraph, OptionsReachTheCompiler) {
  const auto peak_of = [](const std::string& schedule) {
    const Result result = simulate(pipeline_on_a_mesh({.ranks = 5, .microbatches = 4, .schedule = schedule}));
    EXPECT_EQ(result, Verdict::passed);
    return result.timing->peak_live[0];
  };
  EXPECT_GT(peak_of("gpipe"), peak_of("1f1b"));
  const Scenario single =
      pipeline_on_a_mesh({.ranks = 5, .client = "single", .execution = "eager", .backend = "gloo"});
  EXPECT_THAT(compile(single), HasSubstr("backend: gloo"));
  EXPECT_THAT(simulate(single, {.fetches = {"loss"}}).fetches, ElementsAre(Field(&Fetch::rank, 0)));
}

TEST(PublicGraph, HasMeshesOfThreeAxesScopesAndRecomputation) {
  Graph graph({.ranks = 8});
  graph.place_on({{2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7}});
  const Layout sharded{"S0", "B", "S1"};
  Value x = graph.feed("x", {4, 2}, {.layout = {"S0", "S0", "B"}});
  graph.in_scope("layer", [&] {
    graph.recompute([&] {
      x = call("tanh", {matmul(x, graph.to(graph.variable("w", {2, 2}, {.layout = sharded}), "B"))});
    });
  });
  graph.minimize(call("mean", {x}));
  const Scenario scenario(graph);
  EXPECT_EQ(check(scenario), Verdict::proved);
  EXPECT_THAT(compile(scenario), AllOf(HasSubstr("all_gather layer.w again"), HasSubstr("layer.tanh_")));
  EXPECT_EQ(testing::PrintToString(sharded), "[S0, B, S1]");
  EXPECT_NE(sharded, Layout("S0", "B"));
}

TEST(PublicGraph, ErrorsNameTheCallersLineAndTheValue) {
  Graph graph({.ranks = 2});
  const Value x = graph.feed("x", {2, 3});
  const Value y = graph.feed("y", {4});
  const std::string here = "public_graph_test.cpp:" + std::to_string(__LINE__ + 1) + ":";
  const std::string refusal = public_refusal([&] { x + y; });
  EXPECT_THAT(refusal, AllOf(HasSubstr(here), HasSubstr("[2, 3]")));
  EXPECT_THAT(public_refusal([&] {
                graph.place({0, -1});
              }),
              EndsWith("there is no rank -1; the ranks are 0 to 1"));
  EXPECT_THAT(public_refusal([&] { graph.place({}); }), HasSubstr("placement"));
  EXPECT_THAT(public_refusal([&] { graph.place_on_mesh({{0, 1}, {}}); }), HasSubstr("equally long"));
  EXPECT_THAT(public_refusal([&] { graph.to(x, "S9"); }), HasSubstr("S9"));
  EXPECT_THAT(public_refusal([&] { call("rellu", {x}); }), EndsWith("did you mean `relu`?"));
  EXPECT_THAT(public_refusal([&] { call("add", {1, 2}); }), HasSubstr("needs an operand that is a value"));
  EXPECT_THAT(public_refusal([&] { Graph().fetch("x", x); }), EndsWith("belongs to another graph"));
  EXPECT_THAT(public_refusal([] { Graph({.steps = -3}); }), EndsWith("`steps` must be at least 1, not -3"));
  EXPECT_THAT(public_refusal([] { Graph({.schedule = "gpip"}); }), HasSubstr("`gpip`"));
  const Value orphan = Graph().feed("x", {1});
  EXPECT_THAT(public_refusal([&] { orphan * 2; }), HasSubstr("outlived its graph"));
}

TEST(PublicGraph, WrongFeedsAndFetchesAreRefused) {
  const Scenario scenario = graph_through("square");
  const auto refusal = [&](const RunOptions& options) {
    return public_refusal([&] { simulate(scenario, options); });
  };
  EXPECT_THAT(refusal({.feeds = {{"z", f64_vector({1, 2, 3})}}}), HasSubstr("`z`"));
  EXPECT_THAT(refusal({.feeds = {{"x", f64_vector({1, 2})}}}), HasSubstr("has shape [2]"));
  EXPECT_THAT(refusal({.fetches = {"out"}}), HasSubstr("no fetch named `out`"));
  EXPECT_THAT(refusal({.fetches = {"y", "y"}}), HasSubstr("twice"));
}

TEST(PublicTensor, ChecksItsElementsAndPrintsThem) {
  EXPECT_EQ(testing::PrintToString(Tensor({2}, std::vector{true, false})), "bool[2] {true, false}");
  EXPECT_EQ(public_refusal([] {
              Tensor({2, 2}, std::vector{1.0});
            }),
            "the shape [2, 2] holds 4 elements, not 1");
  EXPECT_EQ(public_refusal([] { f64_vector({1}).values<float>(); }),
            "a tensor of f64[1] cannot be read as f32");
  EXPECT_THAT(public_refusal([] { Tensor::random({DType::f32, {-1}}); }), HasSubstr("-1"));
}

TEST(PublicTasks, FindingsPointAtTheLinesOfEveryFile) {
  TaskGraph tasks;
  const Task first = helper_task(tasks, "first");
  const int second_line = __LINE__ + 1;
  const Task second = tasks.task("second", 0);
  tasks.control(first, second);
  tasks.control(second, first);
  const Result result = check(tasks);
  ASSERT_TRUE(result.has(Kind::hang)) << result;
  const auto is_at = [](const char* file, int line) {
    return AllOf(Field(&Location::file, EndsWith(file)), Field(&Location::line, line));
  };
  EXPECT_THAT(result.findings[0].locations,
              testing::IsSupersetOf({is_at("public_support.h", helper_task_line),
                                     is_at("public_graph_test.cpp", second_line)}));
  EXPECT_THAT(result.text, HasSubstr(R"(|   const Task second = tasks.task("second", 0);)"));
  helper_task(tasks, "first");
  EXPECT_THAT(
      public_refusal([&] { check(tasks); }),
      HasSubstr("public_support.h:" + std::to_string(helper_task_line) + ":1: rank 0 already has a task"));
}

TEST(PublicTasks, OptionsReachThePlan) {
  TaskGraph tasks({.ranks = 2, .steps = 2});
  const Task maker = tasks.task("maker", 0, {.acts = 2, .lane = "core", .cost = 3});
  tasks.task("rival", 0, {.lane = "core"});
  tasks.data(maker, tasks.task("taker", 1, {.cost = 0}), {.depth = 2});
  EXPECT_EQ(simulate(tasks).timing->makespan, 2 * (2 * 3 + 1));
  tasks.queue(maker, std::nullopt, {.depth = std::nullopt});
  EXPECT_FALSE(check(tasks).has(Kind::hang));
  tasks.queue(maker, std::nullopt, {.depth = 128});
  EXPECT_TRUE(check(tasks).has(Kind::hang));
  EXPECT_THAT(public_refusal([&] { TaskGraph().control(maker, maker); }), EndsWith("another task graph"));
  EXPECT_THAT(public_refusal([&] { tasks.task("late", 2); }), HasSubstr("no rank 2"));
  EXPECT_THAT(public_refusal([] { TaskGraph({.reference = "fetch("}); }), HasSubstr("<reference>:1:"));
}

TEST(PublicScenario, OptionsOverrideTheText) {
  const Scenario scenario = Scenario::from_text(both_send_first);
  const Result result = check(scenario);
  ASSERT_TRUE(result.has(Kind::hang));
  EXPECT_THAT(result.findings[0].under, testing::Contains("unbuffered"));
  EXPECT_EQ(result.findings[0].locations[0].line, 5);
  EXPECT_THAT(testing::PrintToString(result),
              AllOf(HasSubstr("\nerror[hang]"), HasSubstr("\nverdict: violated (")));
  EXPECT_EQ(check(scenario, {.assume = {"buffered"}}), Verdict::proved);
  EXPECT_EQ(simulate(scenario, {.assume = "buffered"}), Verdict::passed);
  EXPECT_EQ(check(Scenario::from_text(both_send_first, {.params = {{"first", "0"}}})), Verdict::proved);
  EXPECT_THAT(public_refusal([] { Scenario::from_text("version: 1\nrank: 2"); }),
              HasSubstr("<scenario>:2:1"));
}

TEST(PublicScenario, AFileIsNeverOverwrittenByItsTrace) {
  const detail::Scratch scratch;
  const std::string path = scratch.write("exchange.yaml", both_send_first);
  EXPECT_THAT(public_refusal([&] { check(Scenario::from_file(path), {.trace = path}); }),
              HasSubstr("destroy"));
  EXPECT_THAT(public_refusal([&] { simulate(Scenario::from_file(path), {.trace = path}); }),
              HasSubstr("destroy"));
}

TEST(PublicScenario, AScheduleIsTimedWithFreeTransfers) {
  const detail::Scratch scratch;
  const Scenario schedule =
      Scenario::from_file(scratch.write("two.csv", "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n"));
  EXPECT_EQ(simulate(schedule).timing->makespan, 9);
}

}  // namespace
}  // namespace rehearse
