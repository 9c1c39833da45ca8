// Tests an operator of your own, a distributed graph that uses it, and a runtime's wiring.

#include <gmock/gmock.h>
#include <rehearse/rehearse.h>

#include <stdexcept>

namespace {

using namespace rehearse;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The running sum along each row of a matrix, from the right if `reversed`.
Operator running_sum() {
  return {.name = "running_sum",
          .attributes = {"reversed"},
          .type =
              [](const Call& use) {
                if (use.types[0].dtype != DType::f32 || use.types[0].shape.size() != 2)
                  throw std::invalid_argument("it takes a matrix of f32");
                return use.types[0];
              },
          .kernel =
              [](const KernelCall& use, Tensor& result) {
                const std::span<const float> x = use.operands[0].values<float>();
                const std::span<float> y = result.values<float>();
                const bool reversed = use.integer("reversed", 0) != 0;
                const std::int64_t width = result.shape()[1];
                float sum = 0;
                for (std::int64_t i = 0; i < std::ssize(x); ++i) {
                  const std::int64_t at = reversed ? std::ssize(x) - 1 - i : i;
                  y[at] = sum = (i % width == 0 ? 0 : sum) + x[at];
                }
              },
          .gradient =
              [](const GradientCall& use) {
                return call("running_sum", {use.gradient}, {{"reversed", 1 - use.integer("reversed", 0)}});
              },
          // Rows are independent, and the sum is linear.
          .layouts =
              [](const LayoutCall&) {
                return std::vector<Signature>{{{"S0"}, "S0"}, {{"P"}, "P"}};
              }};
}

// Wrong on purpose: a rank that holds the later columns lacks the sum of the earlier ones.
Operator careless_sum() {
  Operator careless = running_sum();
  careless.name = "careless_sum";
  careless.layouts = [](const LayoutCall&) { return std::vector<Signature>{{{"S1"}, "S1"}}; };
  return careless;
}

// Both ranks hold half of each micro-batch, and then rank 1 alone holds the loss.
Graph training_graph() {
  Graph graph({.ranks = 2, .steps = 3, .microbatches = 2});
  const Value x = graph.feed("x", {8, 3}, {.layout = "S0"});
  const Value hidden = call("running_sum", {matmul(x, graph.variable("w", {3, 4}))});
  graph.place({1});
  const Value loss = call("mse_loss", {2 * hidden, graph.reader("target", {8, 4})});
  graph.fetch("loss", loss);
  graph.minimize(loss, Sgd{.lr = 0.01});
  return graph;
}

Graph split_by_columns(const std::string& name) {
  Graph graph({.ranks = 2});
  graph.fetch("y", graph.to(call(name, {graph.feed("x", {1, 4}, {.layout = "S1"})}), "B"));
  return graph;
}

TEST(RunningSum, HasTheRightGradientAndLayouts) {
  EXPECT_THAT(test_operator("running_sum", {Tensor::random({DType::f32, {5, 3}})}), IsEmpty());
}

TEST(RunningSum, TrainsInEveryOrder) { EXPECT_EQ(check(training_graph()), Verdict::proved); }

TEST(RunningSum, GivesItsSumsOnEachRank) {
  const Tensor x({1, 4}, std::vector<float>{1, 2, 3, 4});
  const Result result = simulate(split_by_columns("running_sum"), {.feeds = {{"x", x}}, .fetches = {"y"}});
  ASSERT_EQ(result, Verdict::passed);
  EXPECT_EQ(result.fetched("y", /*rank=*/1), Tensor({1, 4}, std::vector<float>{1, 3, 6, 10}));
}

TEST(RunningSum, TrainsOnTwoRealRanks) {
  const Result result = run(training_graph(), {.fetches = {"loss"}, .timeout_seconds = 30});
  ASSERT_EQ(result, Verdict::passed);
  EXPECT_THAT(result.fetches_of(/*rank=*/0, /*step=*/2), IsEmpty());
  EXPECT_GT(result.fetched("loss", /*rank=*/1, /*step=*/2).values<float>()[0], 0);
}

TEST(RunningSum, HasItsNameInScripts) {
  const Scenario scenario = Scenario::from_text(R"(
version: 1
ranks: 2
graph: |
  with placement([0, 1]):
      fetch("y", running_sum(feed("x", shape=[5, 3], layout="S0"), reversed=True))
)");
  EXPECT_EQ(check(scenario), Verdict::proved);
}

TEST(CarelessSum, IsCaughtAloneAndInAGraph) {
  EXPECT_THAT(test_operator("careless_sum", {Tensor::random({DType::f32, {5, 3}})}),
              ElementsAre(HasSubstr("says that S1 gives S1")));
  const Result result = check(split_by_columns("careless_sum"));
  EXPECT_TRUE(result.has(Kind::wrong_value)) << result;
  EXPECT_TRUE(replay(result.trace).has(Kind::wrong_value));
}

TEST(Wiring, NeedsTheEdgeFromTheOutputToTheSinkTick) {
  TaskGraph tasks({.steps = 2, .reference = R"(fetch("y", feed("x")))"});
  const Task launch = tasks.task("launch", 0, {.role = Role::launch});
  const Task source = tasks.task("source", 0, {.role = Role::source_tick});
  const Task x = tasks.task("x", 0, {.role = Role::feed});
  const Task y = tasks.task("y", 0, {.role = Role::fetch});
  const Task sink = tasks.task("sink", 0, {.role = Role::sink_tick});
  tasks.data(x, y);
  tasks.control(launch, source);
  tasks.control(source, x);
  tasks.control(source, sink, {.name = "shortcut"});
  tasks.control(sink, tasks.task("finish", 0, {.role = Role::finish}));
  EXPECT_TRUE(check(tasks).has(Kind::tick_order));

  tasks.control(y, sink);
  const Result result = check(tasks, {.edges = true});
  ASSERT_EQ(result, Verdict::proved);
  ASSERT_EQ(result.edges.size(), 5U);
  for (const ControlEdge& edge : result.edges)
    EXPECT_EQ(edge.needed_for.empty(), edge.name == "shortcut") << edge;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  define_operator(running_sum());
  define_operator(careless_sum());
  return with_ranks(RUN_ALL_TESTS);
}
