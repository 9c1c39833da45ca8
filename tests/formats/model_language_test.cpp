// The operators of language models that Debian's release of ONNX's tests lacks, held against plain loops.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include "base/random.h"
#include "formats/models/onnx/node_scope.h"
#include "formats/models/weight_scopes.h"
#include "graph/compare.h"
#include "tests/formats/model_sketch.h"

namespace rehearse::detail::model {
namespace {

using Letters = std::map<char, std::int64_t>;

Shape by_letters(const std::string& term, const Letters& letters) {
  Shape values;
  for (const char letter : term) values.push_back(letters.at(letter));
  return values;
}

std::int64_t flat_offset(const Shape& shape, const Shape& at) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + at[axis];
  return offset;
}

double element_at(const Tensor& tensor, const Shape& at) {
  return tensor.number_at(flat_offset(tensor.shape(), at));
}

Sketch einsum_sketch(const std::string& equation, const std::vector<Shape>& shapes) {
  Sketch sketch(shapes[0]);
  std::vector<std::string> names{"x"};
  for (std::size_t i = 1; i < shapes.size(); ++i)
    sketch.weight(names.emplace_back(fmt::format("w{}", i)), wavy(shapes[i]));
  return sketch.node("Einsum", names, {"y"}, {{"equation", equation}});
}

TEST(ModelEinsum, AgreesWithPlainLoops) {
  Random random(8);
  for (int round = 0; round < 200; ++round) {
    Letters lengths;
    for (const char letter : {'a', 'b', 'c', 'D'})
      lengths[letter] = 1 + static_cast<std::int64_t>(random.below(3));
    std::vector<std::string> terms(1 + random.below(4));
    std::vector<Shape> shapes;
    std::string equation;
    for (std::string& term : terms) {
      for (std::size_t left = random.below(4); left > 0; --left) term += "abcD"[random.below(4)];
      equation += (shapes.empty() ? "" : ",") + term;
      shapes.push_back(by_letters(term, lengths));
    }
    std::string kept;
    for (auto& [letter, length] : lengths) {
      if (equation.find(letter) == std::string::npos) {
        length = 1;
      } else if (random.below(2) == 0) {
        kept.insert(random.below(kept.size() + 1), 1, letter);
      }
    }
    Tensor expected(TensorType{DType::f32, by_letters(kept, lengths)});
    fill(expected, 0);
    for (std::int64_t point = 0; point < element_count(by_letters("abcD", lengths)); ++point) {
      Letters at;
      for (std::int64_t rest = point; const auto& [letter, length] : lengths)
        at[letter] = std::exchange(rest, rest / length) % length;
      double product = 1;
      for (std::size_t i = 0; i < terms.size(); ++i)
        product *= element_at(wavy(shapes[i]), by_letters(terms[i], at));
      expected.values<float>()[flat_offset(expected.shape(), by_letters(kept, at))] +=
          static_cast<float>(product);
    }
    equation += "->" + kept;
    ASSERT_TRUE(compare(einsum_sketch(equation, shapes).output({{"x", wavy(shapes[0])}}), expected).close())
        << equation;
  }
}

TEST(ModelEinsum, TheResultAndTheEllipsisMayBeImplied) {
  const GivenTensors x{{"x", wavy({4, 2, 3, 5})}};
  const std::vector<Shape> shapes{{4, 2, 3, 5}, {1, 5, 6}};
  const Tensor expected = einsum_sketch("pqbk,kA->pqAb", {shapes[0], {5, 6}}).output(x);
  for (const std::uint32_t parts : {1, 2})
    EXPECT_TRUE(
        compare(einsum_sketch("...bk, ...kA", shapes).output(x, {.microbatches = parts}), expected).close());
}

TEST(ModelEinsum, NoProductIsLargerThanNeeded) {
  for (const Graph::Node& node : einsum_sketch("ai,ib,b->a", {{50, 2}, {2, 50}, {50}}).graph().nodes)
    EXPECT_LE(node.type.count(), 100);
}

TEST(ModelEinsum, ABadEquationIsNamed) {
  for (const auto& [equation, cause] :
       {std::pair("ab", "has 1 term, but there are 2 operands"),
        std::pair("ab,ab", "`a` stands for axes of the lengths 2 and 3"),
        std::pair("a,bc", "the term `a` does not fit the shape [2, 3]"), std::pair("ab,b.", "only letters"),
        std::pair("ab,bc->aa", "each once"), std::pair("ab,bc->z", "only the operands' letters")})
    EXPECT_THAT(einsum_sketch(equation, {{2, 3}, {3, 4}}).refusal(), testing::HasSubstr(cause));
}

// Four heads share two of keys. Three queries follow two past keys, and the first row's last query may see no
// key.
TEST(ModelAttention, AgreesWithPlainLoops) {
  Tensor mask(TensorType{DType::boolean, {2, 1, 3, 5}});
  for (std::int64_t at = 0; at < mask.count(); ++at) mask.values<bool>()[at] = at % 4 != 1 && at / 5 != 2;
  const GivenTensors feeds{{"x", wavy({2, 3, 8})},        {"k", wavy({2, 3, 4})},
                           {"v", wavy({2, 3, 6})},        {"mask", mask},
                           {"old_k", wavy({2, 2, 2, 2})}, {"old_v", wavy({2, 2, 2, 3})}};
  const auto cached = [&](const std::string& name, std::int64_t width, const Shape& at) {
    return at[2] < 2 ? element_at(feeds.at("old_" + name), at)
                     : element_at(feeds.at(name), {at[0], at[2] - 2, at[1] * width + at[3]});
  };
  for (const double cap : {0.0, 0.8}) {
    Sketch sketch({2, 3, 8}, 23);
    for (const auto& [name, value] : feeds)
      if (name != "x") sketch.input(name, value.type());
    sketch.node("Attention", {"x", "k", "v", "mask", "old_k", "old_v"}, {"y"},
                {{"q_num_heads", 4}, {"kv_num_heads", 2}, {"is_causal", 1}, {"softcap", cap}});
    std::vector<float> expected;
    for (std::int64_t at = 0; at < 72; ++at) {
      const std::int64_t row = at / 36;
      const std::int64_t query = at / 12 % 3;
      const std::int64_t head = at / 3 % 4;
      double total = 0;
      double weighted = 0;
      for (std::int64_t key = 0; key <= query + 2; ++key) {
        double score = 0;
        for (const std::int64_t i : {0, 1})
          score += element_at(feeds.at("x"), {row, query, head * 2 + i}) *
                   cached("k", 2, {row, head / 2, key, i}) / std::sqrt(2);
        const double weight =
            element_at(mask, {row, 0, query, key}) * std::exp(cap > 0 ? cap * std::tanh(score / cap) : score);
        total += weight;
        weighted += weight * cached("v", 3, {row, head / 2, key, at % 3});
      }
      expected.push_back(static_cast<float>(total == 0 ? 0 : weighted / total));
    }
    for (const std::uint32_t parts : {1, 2})
      EXPECT_TRUE(
          compare(sketch.output(feeds, {.microbatches = parts}), tensor_of({2, 3, 12}, expected)).close());
  }
}

TEST(ModelAttention, RotationTurnsPairsByTheirPositionsAngle) {
  const auto turned = [](std::int64_t interleaved) {
    return Sketch({1, 1, 2, 5}, 23)
        .weight("cos", tensor_of<float>({2, 2}, {1, 1, 0, -1}))
        .weight("sin", tensor_of<float>({2, 2}, {0, 0, 1, 0}))
        .weight("at", tensor_of({1, 2}, Shape{1, 0}))
        .node("RotaryEmbedding", {"x", "cos", "sin", "at"}, {"y"},
              {{"interleaved", interleaved}, {"rotary_embedding_dim", 4}})
        .output({{"x", tensor_of<float>({1, 1, 2, 5}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10})}});
  };
  EXPECT_EQ(turned(0), tensor_of<float>({1, 1, 2, 5}, {-3, -2, 1, -4, 5, 6, 7, 8, 9, 10}));
  EXPECT_EQ(turned(1), tensor_of<float>({1, 1, 2, 5}, {-2, 1, -3, -4, 5, 6, 7, 8, 9, 10}));
}

TEST(ModelNorms, RootMeanSquaresAndGroups) {
  const GivenTensors x{{"x", tensor_of<float>({1, 4}, {1, 7, -5, 5})}};
  const auto normalized = [&](const std::string& op, std::int64_t opset, const std::vector<float>& scale,
                              const std::vector<float>& expected) {
    Sketch sketch({1, 4}, opset);
    sketch.weight("w", tensor_of({std::ssize(scale)}, scale)).node(op, {"x", "w"}, {"y"}, {{"epsilon", 0.0}});
    if (op == "GroupNormalization") {
      sketch.network.nodes[0].inputs.emplace_back("w");
      sketch.network.nodes[0].attributes["num_groups"] = 2;
    }
    EXPECT_TRUE(compare(sketch.output(x), tensor_of({1, 4}, expected)).close()) << op << opset;
  };
  normalized("RMSNormalization", 23, {5, 10, 1, 2}, {1, 14, -1, 2});
  normalized("GroupNormalization", 18, {1, 2}, {0, 2, 0, 4});
  normalized("GroupNormalization", 21, {1, 2, 3, 4}, {0, 4, 0, 8});
}

TEST(ModelScopes, ComeFromTheNameOrTheExportersList) {
  const auto scope = [](const std::string& name, const std::string& modules = "") {
    onnx::StringStringEntryProto entry;
    entry.set_key("pkg.torch.onnx.name_scopes");
    entry.set_value(modules);
    const std::string bytes = entry.SerializeAsString();
    onnx::NodeProto node;
    ENSURE(node.ParseFromString(std::string{9 << 3 | 2, static_cast<char>(bytes.size())} + bytes));
    node.set_name(name);
    return scope_of_node(node);
  };
  EXPECT_EQ(scope("/model/layers.3/self_attn/MatMul_1"), "model.layers.3.self_attn");
  EXPECT_EQ(scope("/layer1/layer1.0/conv 1/Conv"), "layer1.0.conv_1");
  EXPECT_EQ(scope("node_linear", "['', 'layers.3', 'layers.3.mlp', 'linear']"), "layers.3.mlp");
  EXPECT_EQ(scope("node_add", "['', 'add']"), "");
  EXPECT_EQ(scope("Add_7"), "");
}

TEST(ModelScopes, OtherwiseComeFromTheWeights) {
  for (const auto& [first, second] :
       {std::pair("block.1.up.weight", "block.1.upper.bias"),
        std::pair("L_self_modules_block_modules_1_modules_up_parameters_weight_",
                  "L_self_modules_block_modules_1_modules_upper_buffers_bias_")}) {
    Sketch sketch({2});
    sketch.weight(first, wavy({2}))
        .weight(second, wavy({2}))
        .node("Mul", {"x", first}, {"a"})
        .node("Relu", {"a"}, {"b"});
    infer_scopes_from_weights(sketch.node("Add", {"b", second}, {"c"}).node("Exp", {"c"}, {"y"}).network);
    std::vector<std::string> scopes;
    scopes.reserve(sketch.network.nodes.size());
    for (const Node& node : sketch.network.nodes) scopes.push_back(node.scope);
    EXPECT_THAT(scopes, testing::ElementsAre("block.1.up", "block.1", "block.1.upper", ""));
  }
}

TEST(ModelScopes, ReachTheSpreadGraph) {
  Sketch sketch({4, 2});
  sketch.node("Relu", {"x"}, {"h"}).node("Exp", {"h"}, {"y"}).network.nodes[0].scope = "layers.0";
  std::map<std::string, std::string> scopes;
  for (const Graph::Node& node : sketch.graph({.rank_count = 2, .stages = 2}).nodes)
    if (const auto* const op = std::get_if<Operator>(&node.work)) scopes[op->name] = node.scope;
  EXPECT_EQ(scopes, (std::map<std::string, std::string>{{"exp", ""}, {"relu", "layers.0"}}));
}

}  // namespace
}  // namespace rehearse::detail::model
