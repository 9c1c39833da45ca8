// The first example of docs/api.md.
#include <gtest/gtest.h>
#include <rehearse/rehearse.h>

#include <iostream>

using namespace rehearse;

TEST(Model, Trains) {
  Graph graph({.ranks = 2, .steps = 3, .microbatches = 2});
  const Value x = graph.feed("x", {8, 3}, {.layout = "S0"});
  const Value hidden = call("relu", {matmul(x, graph.variable("w", {3, 4}))});
  graph.place({1});
  const Value loss = call("mean", {hidden * hidden});
  graph.fetch("loss", loss);
  graph.minimize(loss, Sgd{.lr = 0.1});

  EXPECT_EQ(check(graph), Verdict::proved);
  const Result result = run(graph, {.fetches = {"loss"}});
  ASSERT_EQ(result, Verdict::passed);
  std::cout << result.fetched("loss", /*rank=*/1, /*step=*/2);
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return with_ranks(RUN_ALL_TESTS);
}
