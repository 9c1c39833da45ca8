// What the calls of a graph script give. The expected numbers are PyTorch's.

#include <fmt/ranges.h>

#include "tests/graph/scripts.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

// `x` counts through a shape of [2, 3, 4].
GraphScript fetching(const std::string& expression) {
  return {
      "x = arange(24).reshape([2, 3, 4])\nm = constant([[3, 1, 3], [0, 5, -2]])\nnan = float('nan')\n"
      "fetch('y', " +
      expression + ")"};
}

std::string shown(const std::string& expression) {
  const Tensor value = fetching(expression).fetches()[0];
  return fmt::format("{} {:.5g}", text_of(value.type()), fmt::join(numbers_in(value), " "));
}

TEST(ScriptOperators, ConstantsTakeTheirDtypeFromTheirValues) {
  EXPECT_EQ(shown("constant([[1, 2.5]])"), "f32[1, 2] 1 2.5");
  EXPECT_EQ(shown("constant([True, False])"), "bool[2] 1 0");
  EXPECT_EQ(shown("constant(3, dtype='bf16')"), "bf16[] 3");
  EXPECT_EQ(shown("zeros([2])"), "f32[2] 0 0");
  EXPECT_EQ(shown("ones([1, 2], 'i64')"), "i64[1, 2] 1 1");
  EXPECT_EQ(shown("full([2], 7)"), "i64[2] 7 7");
  EXPECT_EQ(shown("arange(3)"), "i64[3] 0 1 2");
  EXPECT_EQ(shown("arange(5, -1, -2, dtype='f64')"), "f64[3] 5 3 1");
  EXPECT_EQ(shown("arange(1, 2, 0.3)"), "f32[4] 1 1.3 1.6 1.9");
  EXPECT_EQ(shown("arange(3, 3)"), "i64[0] ");
  EXPECT_EQ(shown("arange(2**60, 2**60 + 2) - 2**60"), "i64[2] 0 1");
}

TEST(ScriptOperators, ConstantsAreNeitherTrainedNorStoredWhole) {
  const Job job =
      GraphScript{"minimize(sum(variable('w', []) * arange(2.0**30) * ones([2**30]) * constant(2.0)))"}.job();
  const Graph& graph = *job.reference.graph();
  EXPECT_EQ(graph.updates.size(), 1U);
  for (const Graph::Node& node : graph.nodes)
    EXPECT_TRUE(!std::holds_alternative<Graph::Input>(node.work) || node.type.count() == 1);
}

TEST(ScriptOperators, OfEqualElementsTheFirstIsChosen) {
  EXPECT_EQ(shown("topk(m, 2)[0]"), "i64[2, 2] 3 3 5 0");
  EXPECT_EQ(shown("topk(m, 2)[1]"), "i64[2, 2] 0 2 1 0");
  EXPECT_EQ(shown("m.topk(1, dim=0, largest=False)[1]"), "i64[1, 3] 1 0 1");
  EXPECT_EQ(shown("argmax(m, 1, True)"), "i64[2, 1] 0 1");
  EXPECT_EQ(shown("argmax(m)"), "i64[] 4");
  EXPECT_EQ(shown("argmin(m, 0)"), "i64[3] 1 0 1");
}

TEST(ScriptOperators, NaNIsTheLargest) {
  EXPECT_EQ(shown("topk(constant([1.0, nan, 2.0]), 3)[1]"), "i64[3] 1 2 0");
  EXPECT_EQ(shown("argmax(constant([1.0, nan, 2.0, nan]))"), "i64[] 1");
  EXPECT_EQ(shown("argmin(constant([1.0, nan, 0.0, nan]))"), "i64[] 1");
  EXPECT_EQ(shown("topk(constant([1.0, nan, 2.0]), 3, largest=False)[1]"), "i64[3] 0 2 1");
}

TEST(ScriptOperators, GatherTakesItsAxisBeforeOrAfterTheIndices) {
  EXPECT_EQ(shown("gather(m, 1, constant([[2, 1, 1, 0]]))"), "i64[1, 4] 3 1 1 3");
  EXPECT_EQ(shown("m.gather(constant([[1, 0]]), axis=0)"), "i64[1, 2] 0 1");
}

TEST(ScriptOperators, RowsAreSummedAndScaled) {
  EXPECT_EQ(shown("cumsum(m, 1)"), "i64[2, 3] 3 4 7 0 5 3");
  EXPECT_EQ(shown("cumsum(gt(m, 0), 0)"), "i64[2, 3] 1 1 1 1 2 1");
  EXPECT_EQ(shown("rsqrt(constant([4, 0]))"), "f32[2] 0.5 inf");
  EXPECT_EQ(shown("rms_norm(constant([3.0, 4.0]), [2], constant([1.0, -2.0]))"), "f32[2] 0.84853 -2.2627");
  EXPECT_EQ(shown("rms_norm(constant([1e-4]), [1])"), "f32[1] 0.2782");
}

TEST(ScriptOperators, MasksCombine) {
  EXPECT_EQ(shown("gt(m, 0) & ~eq(m, 3)"), "bool[2, 3] 0 1 0 0 1 0");
  EXPECT_EQ(shown("gt(m, 2) | lt(m, 0) ^ eq(m, 0)"), "bool[2, 3] 1 0 1 1 1 1");
}

TEST(ScriptOperators, TensorsAreSliced) {
  EXPECT_EQ(shown("arange(6)[1:-1:2]"), "i64[2] 1 3");
  EXPECT_EQ(shown("m[::-1]"), "i64[2, 3] 0 5 -2 3 1 3");
  EXPECT_EQ(shown("x[-1, 1]"), "i64[4] 16 17 18 19");
  EXPECT_EQ(shown("x[..., 1:, None, -4]"), "i64[2, 2, 1] 4 8 16 20");
  EXPECT_EQ(shown("x[0, ::2, 1::2]"), "i64[2, 2] 1 3 9 11");
}

TEST(ScriptOperators, TensorsOfIndicesPickAsInPyTorch) {
  EXPECT_EQ(shown("m[:, [2, -3]]"), "i64[2, 2] 3 3 -2 0");
  EXPECT_EQ(shown("m[arange(2), argmax(m, 1) - 3]"), "i64[2] 3 5");
  EXPECT_EQ(shown("x[:, [0, 2], [1, 3]]"), "i64[2, 2] 1 11 13 23");
  EXPECT_EQ(shown("x[[0, 1], :, [1, 3]]"), "i64[2, 3] 1 5 9 15 19 23");
}

TEST(ScriptOperators, BadIndicesAreNamed) {
  EXPECT_THAT(fetching("m[2]").refusal(), HasSubstr("index 2 is out of range for an axis of length 2"));
  EXPECT_THAT(fetching("m[:, [0, -4]]").refusal(), HasSubstr("index -4 is out of range"));
  EXPECT_THAT(fetching("m[0, 0, 0]").refusal(), HasSubstr("too few axes"));
  EXPECT_THAT(fetching("m[..., 0, ...]").refusal(), HasSubstr("only once"));
  EXPECT_THAT(fetching("m[m > 0]").refusal(), HasSubstr("use `where`"));
  EXPECT_THAT(fetching("m['a']").refusal(), HasSubstr("not a str"));
}

TEST(ScriptOperators, ComparisonsGiveMasks) {
  EXPECT_EQ(shown("(0 < m) & (m != 3)"), "bool[2, 3] 0 1 0 0 1 0");
  EXPECT_EQ(shown("arange(2)[:, None] >= arange(2)"), "bool[2, 2] 1 0 1 1");
  EXPECT_EQ(shown("m if m == None else m[0] == 3"), "bool[3] 1 0 1");
  EXPECT_THAT(fetching("m if m > 0 else x").refusal(), HasSubstr("neither true nor false"));
}

TEST(ScriptOperators, BadArgumentsAreNamed) {
  EXPECT_THAT(fetching("arange(0, 4, 0)").refusal(), HasSubstr("`step` must not be 0"));
  EXPECT_THAT(fetching("arange(1e30)").refusal(), HasSubstr("at most 2**48"));
  EXPECT_THAT(fetching("constant([[1], [2, 3]])").refusal(), HasSubstr("equal lengths"));
  EXPECT_THAT(fetching("zeros([2], 'u8')").refusal(), HasSubstr("not u8"));
  EXPECT_THAT(fetching("topk(m, 4)[0]").refusal(), HasSubstr("`k` must be from 0 to 3"));
  EXPECT_THAT(fetching("gather(m, 1, x)").refusal(), HasSubstr("as many axes"));
  EXPECT_THAT(fetching("rms_norm(x, [3])").refusal(), HasSubstr("does not end in [3]"));
  EXPECT_THAT(fetching("expand(m, [2, 4])").refusal(), HasSubstr("cannot be broadcast to [2, 4]"));
  EXPECT_THAT(fetching("x[0.5:]").refusal(), HasSubstr("must be an int"));
}

TEST(ScriptOperators, ARouterKeepsItsBatchSplit) {
  const GraphScript script{
      "h = rms_norm(feed('x', [12, 4], layout='S0'), [4]) @ variable('w', [4, 6])\n"
      "weights, chosen = topk(softmax(h, -1), 2)\n"
      "fetch('chosen', cumsum(chosen, 1) + argmax(h, 1, True))\n"
      "minimize(mean(rsqrt(weights + 1)))",
      "ranks: 2\nmicrobatches: 2\nsteps: 2"};
  EXPECT_EQ(script.objection(), "");
}

}  // namespace
}  // namespace rehearse::detail
