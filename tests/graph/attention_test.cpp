#include <fmt/core.h>

#include "graph/effort.h"
#include "tests/graph/scripts.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

std::vector<double> attended(const std::string& options) {
  return numbers_in(
      GraphScript{"q = constant([[1.0, 0.0], [0.0, 2.0]])\n"
                  "k = constant([[1.0, 1.0], [2.0, 0.0], [0.0, -1.0]])\n"
                  "fetch('y', attention(q, k, constant([[1.0], [10.0], [100.0]]), " +
                  options + "))"}
          .fetches()[0]);
}

// The numbers are PyTorch's.
TEST(Attention, WeighsTheValues) {
  EXPECT_THAT(attended(""), are_near({20.04667, 7.17369}, 1e-4));
  EXPECT_THAT(attended("causal=True, scale=1"), are_near({1, 2.072826}, 1e-4));
  EXPECT_THAT(attended("constant([0.0, -1.0, 2.0])"), are_near({69.1712, 29.85764}, 1e-4));
  EXPECT_THAT(attended("constant([[True, False, True], [False, False, False]])"),
              are_near({33.6936, 0}, 1e-4));
}

// There are more queries than one block has.
TEST(Attention, TrainsAsItsFormulaDoes) {
  const auto trained = [](const std::string& y) {
    return GraphScript{
        "q = variable('q', [2, 4, 150, 3], dtype='f64') * 9\n"
        "k, v = [variable(name, [2, 2, 140, 3], dtype='f64') * 9 for name in 'kv']\n"
        "bias = variable('bias', [150, 140], dtype='f64')\n"
        "repeated = lambda x: x.reshape([2, 2, 1, 140, 3]).expand([2, 2, 2, 140, 3]).reshape([2, 4, 140, "
        "3])\n"
        "y = " +
        y + "\nfetch('y', y)\nminimize(sum(sin(y)), lr=0.01)"}
        .fetches(2)[0];
  };
  EXPECT_THAT(numbers_in(trained("attention(q, k, v, bias, causal=True)")),
              are_near(numbers_in(trained(
                           "softmax(where(le(arange(140), arange(150).reshape([-1, 1])), "
                           "q @ repeated(k).transpose(2, 3) / 3 ** 0.5 + bias, -1e300), -1) @ repeated(v)")),
                       1e-9));
}

GraphScript attention_block(int length, const std::string& queries, const std::string& keys) {
  return {fmt::format("q = feed('q', [4, 8, {0}, 2], layout={1}) * variable('wq', [2])\n"
                      "k = feed('k', [4, 2, {0}, 2], layout={2}) * variable('wk', [2])\n"
                      "y = attention(q, k, k * k, causal=True)\nfetch('y', y)\nminimize(mean(y * y), lr=1)",
                      length, queries, keys),
          "ranks: 4\nmicrobatches: 2\nsteps: 2", "[[0, 1], [2, 3]]"};
}

TEST(Attention, OnlyWeightsAndKeysNeedToPassBetweenRanks) {
  for (const auto& [queries, keys] : {std::pair("['S0', 'S1']", "['S0', 'S1']"),
                                      {"'S1'", "'B'"},
                                      {"'S2'", "'B'"},
                                      {"['S1', 'S2']", "['S1', 'B']"}}) {
    const GraphScript script = attention_block(5, queries, keys);
    EXPECT_EQ(script.objection(), "") << queries;
    for (const Kernel& kernel : script.job().plan.kernels) {
      const auto* const op = std::get_if<Operator>(&kernel.function);
      if (op == nullptr || !op->name.starts_with("attention")) continue;
      EXPECT_TRUE(std::ranges::all_of(kernel.claim->layouts.operands[0], &AxisLayout::is_split)) << queries;
    }
  }
}

TEST(Attention, MemoryGrowsOnlyAsTheLengthDoes) {
  EXPECT_LE(attention_block(1 << 17, "'S1'", "'B'").peak_bytes(),
            128 * attention_block(1 << 10, "'S1'", "'B'").peak_bytes());
}

TEST(Attention, CostsWhatAFusedKernelDoes) {
  const TensorType q = f32({2, 8, 100, 16});
  const TensorType k = f32({2, 2, 300, 16});
  const double forward = 4.0 * 2 * 8 * 100 * 300 * 16;
  EXPECT_EQ(operation_count({"attention"}, std::array{q, k, k}, q), forward);
  double backward = 0;
  for (const int operand : {0, 1, 2})
    backward += operation_count({"attention_gradient", {{"operand", operand}}}, std::array{q, q, k, k},
                                operand == 0 ? q : k);
  EXPECT_EQ(backward, 2.5 * forward);
  EXPECT_EQ(operation_count({"attention", {{"causal", 1}}}, std::array{q, k, k}, q), forward * 50.5 / 300);
  EXPECT_EQ(operation_count({"attention", {{"causal", 1}, {"first", 200}}}, std::array{q, k, k}, q),
            forward * 250.5 / 300);
}

TEST(Attention, MicrobatchesOfCausalQueriesAreNotTheWholeBatch) {
  const GraphScript script{
      "k = variable('k', [4, 2])\nfetch('y', attention(feed('q', [4, 2]), k, k, causal=True))",
      "ranks: 1\nmicrobatches: 2"};
  EXPECT_THAT(script.objection(), HasSubstr("micro-batches"));
}

TEST(Attention, BadShapesAreNamed) {
  const auto refusal = [](const std::string& rest) {
    return GraphScript{"q = ones([6, 5, 4])\nattention(q, " + rest + ")"}.refusal();
  };
  EXPECT_THAT(refusal("ones([4, 5, 4]), ones([4, 5, 4])"),
              HasSubstr("6 heads of the queries cannot be shared out evenly among the 4"));
  EXPECT_THAT(refusal("ones([6, 5, 3]), q"), HasSubstr("must agree on the last axis"));
  EXPECT_THAT(refusal("q, q, ones([5, 4])"), HasSubstr("cannot be broadcast to the scores' [6, 5, 5]"));
  EXPECT_THAT(refusal("q, q, arange(5)"), HasSubstr("the mask must be bool"));
  EXPECT_THAT(refusal("q, cast(q, 'bf16')"), HasSubstr("must share a dtype"));
}

}  // namespace
}  // namespace rehearse::detail
