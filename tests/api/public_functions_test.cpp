#include "tests/api/public_support.h"

namespace rehearse {
namespace {

TEST(PublicFunctions, ConstantsAndRangesAreValues) {
  Graph graph;
  const Value x = graph.constant(f64_vector({5, 7, 6})) + graph.arange(3);
  graph.fetch("y", call("gather", {x, call("topk_indices", {x}, {{"k", 3}, {"largest", 0}})}));
  EXPECT_EQ(simulate(graph, {.fetches = {"y"}}).fetched("y", 0), f64_vector({5, 8, 8}));
}

TEST(PublicFunctions, ATransformersOperatorsTrainOnSplitTensors) {
  Graph graph({.ranks = 2, .steps = 2, .microbatches = 2});
  const Value x =
      call("rms_norm", {graph.feed("x", {4, 3, 2}, {.layout = "S0"}) * graph.variable("gain", {2})});
  const Value h = call("dropout", {call("attention", {x, x, x}, {{"causal", 1}})}, {{"p", 0.25}});
  const Value rows = call("reshape", {graph.to(h, "B")}, {{"shape", Shape{-1, 6}}});
  const Value logits = matmul(rows, graph.variable("head", {6, 5}, {.layout = "S1"}));
  graph.minimize(call("cross_entropy", {logits, graph.feed("labels", {4}, {.dtype = DType::i64})}));
  EXPECT_EQ(check(graph), Verdict::proved);
}

}  // namespace
}  // namespace rehearse
