// Models that are written out as values: their translation, and how they are spread.
#include <gmock/gmock.h>

#include <numeric>

#include "base/random.h"
#include "formats/models/balance.h"
#include "formats/scenario/tasks/write.h"
#include "graph/compare.h"
#include "tests/formats/model_sketch.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail::model {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Two heads of attention, in which the batch's size is written into shapes and a mask, and joins the heads'
// axis.
Sketch attention_sketch() {
  return Sketch({4, 3, 6})
      .weight("w", wavy({6, 6}))
      .weight("heads", listed_integers({4, 3, 2, 3}))
      .weight("joined", listed_integers({8, 3, 3}))
      .weight("flat", listed_integers({4, -1}))
      .weight("mask", wavy({3, 3}))
      .node("MatMul", {"x", "w"}, {"h"})
      .node("Reshape", {"h", "heads"}, {"split"})
      .node("Transpose", {"split"}, {"turned"}, {{"perm", Shape{0, 2, 1, 3}}})
      .node("Reshape", {"turned", "joined"}, {"q"})
      .node("Expand", {"mask", "joined"}, {"masks"})
      .node("MatMul", {"q", "q"}, {"scores"})
      .node("Add", {"scores", "masks"}, {"masked"})
      .node("Softmax", {"masked"}, {"shares"})
      .node("Reshape", {"shares", "flat"}, {"y"});
}

std::vector<std::uint32_t> first_ranks_of(const Graph& graph, std::string_view op) {
  std::vector<std::uint32_t> ranks;
  for (const Graph::Node& node : graph.nodes) {
    if (const auto* const work = std::get_if<Operator>(&node.work); work && work->name == op)
      ranks.push_back(index(graph.placements[node.placement].ranks[0]));
  }
  return ranks;
}

TEST(ModelOperators, OneMessageListsAllThatAreMissing) {
  EXPECT_EQ(Sketch({2})
                .node("Relu", {"x"}, {"a"})
                .node("Loop", {"a"}, {"b"})
                .node("com.x.Fused", {"b"}, {"c"})
                .node("Loop", {"c"}, {"y"})
                .refusal(),
            "m.onnx:2:1: the model needs 2 operators that are not supported: `Loop` and `com.x.Fused`");
}

TEST(ModelOperators, NothingIsSilentlyIgnored) {
  EXPECT_THAT(Sketch({2}).node("Add", {"x", "x"}, {"y"}, {{"axis", 0}}).refusal(),
              HasSubstr("the Add node `make_y`: its attribute `axis` is not supported"));
  EXPECT_THAT(Sketch({2}).node("Relu", {"x", "x"}, {"y"}).refusal(),
              HasSubstr("its input 2 is not supported"));
  EXPECT_THAT(Sketch({2}).node("Relu", {"x"}, {"y", "z"}).refusal(),
              HasSubstr("its output 2 is not supported"));
  EXPECT_THAT(Sketch({2}).node("Relu", {"z"}, {"y"}).refusal(), HasSubstr("`z` is no input"));
  EXPECT_THAT(Sketch({2}).node("Relu", {"x"}, {"x"}).refusal(), HasSubstr("already a value named `x`"));
}

// ONNX's node tests in Debian end at opset 17.
TEST(ModelOperators, LaterOpsetsFormsAreRead) {
  const GivenTensors x{{"x", tensor_of<float>({1, 5}, {1, 2, 3, 4, 5})}};
  EXPECT_EQ(Sketch({1, 5})
                .weight("axes", listed_integers({-1}))
                .node("ReduceMean", {"x", "axes"}, {"y"}, {{"keepdims", 0}})
                .output(x),
            tensor_of<float>({1}, {3}));
  EXPECT_EQ(Sketch({1, 5}).node("Split", {"x"}, {"a", "b", "y"}, {{"axis", 1}, {"num_outputs", 3}}).output(x),
            tensor_of<float>({1, 1}, {5}));
  EXPECT_EQ(Sketch({1, 5})
                .weight("pads", listed_integers({2, -3}))
                .weight("axes", listed_integers({1}))
                .node("Pad", {"x", "pads", "", "axes"}, {"y"})
                .output(x),
            tensor_of<float>({1, 4}, {0, 0, 1, 2}));
  EXPECT_NEAR(Sketch({1, 5}, 20).node("Gelu", {"x"}, {"y"}, {{"approximate", "tanh"}}).output(x).number_at(0),
              0.841192, 1e-6);
}

TEST(ModelOperators, SoftmaxJoinsAxesBeforeOpset13) {
  const GivenTensors x{{"x", Tensor({DType::f32, {1, 2, 2}})}};
  EXPECT_EQ(Sketch({1, 2, 2}, 11).node("Softmax", {"x"}, {"y"}).output(x).number_at(0), 0.25);
  EXPECT_EQ(Sketch({1, 2, 2}, 13).node("Softmax", {"x"}, {"y"}).output(x).number_at(0), 0.5);
}

TEST(ModelOperators, ANanInAnOperatorIsNoFault) {
  const Sketch sketch =
      Sketch({2}).weight("nan", tensor_of<float>({}, {NAN})).node("Add", {"x", "nan"}, {"y"});
  EXPECT_EQ(outcome_of(bare_scenario(sketch.network, {})).result.verdict, Verdict::proved);
}

// Whatever a file says, a translator refuses it or gives a graph that runs.
TEST(ModelOperators, DamagedNodesAreRefusedOrRun) {
  const std::vector<Tensor> tensors{wavy({}),
                                    wavy({0}),
                                    wavy({2}),
                                    wavy({4}),
                                    wavy({2, 2}),
                                    wavy({2, 2, 3}),
                                    wavy({2, 2, 3, 3}),
                                    tensor_of({}, Shape{1}),
                                    listed_integers({}),
                                    listed_integers({-1}),
                                    listed_integers({1, 0}),
                                    listed_integers({1, 2, 0, 3}),
                                    listed_integers({INT64_MAX}),
                                    listed_integers({INT64_MIN, INT64_MAX}),
                                    tensor_of({2, 1}, Shape{1, -1}),
                                    tensor_of({}, std::vector{true})};
  const std::vector<Attribute> values{
      0,        1,         -1,      2,        INT64_MAX,   INT64_MIN,          0.5, "SAME_UPPER",
      "linear", "reflect", Shape{}, Shape{2}, Shape{1, 2}, Shape{INT64_MAX, 0}};
  const std::vector<std::string> names{"axis",      "axes",        "kernel_shape", "strides",
                                       "pads",      "auto_pad",    "ceil_mode",    "group",
                                       "to",        "mode",        "size",         "blocksize",
                                       "perm",      "batch_dims",  "dilations",    "training_mode",
                                       "num_heads", "q_num_heads", "kv_num_heads", "num_groups",
                                       "k",         "is_causal"};
  Random random(5);
  int ran = 0;
  for (const std::string_view op : supported_operators()) {
    for (int attempt = 0; attempt < 400; ++attempt) {
      Sketch sketch({1});
      std::vector<std::string> inputs;
      for (std::size_t left = 1 + random.below(1 + random.below(5)); left > 0; --left)
        sketch.weight(inputs.emplace_back("w" + std::to_string(left)), tensors[random.below(tensors.size())]);
      sketch.node(std::string(op), inputs, {"y"});
      for (std::size_t left = random.below(3); left > 0; --left)
        sketch.network.nodes[0].attributes[names[random.below(names.size())]] =
            values[random.below(values.size())];
      ran += refusal_of([&] { sketch.output({}); }) == "no error" ? 1 : 0;
    }
  }
  EXPECT_GT(ran, 2000);
}

TEST(ModelSizes, SymbolsComeFromFlagsOrFeeds) {
  Sketch sketch({0, 3});
  sketch.node("Relu", {"x"}, {"y"}).network.inputs[0].shape = {{{}, "batch"}, {3}};
  const auto rows = [&](const ReadOptions& options) {
    const Job job = lower_with_seed(bare_scenario(sketch.network, options), 0);
    return whole_type(*job.reference.graph(), job.reference.graph()->fetches[0].node).shape[0];
  };
  const FeedSource seven = [] { return GivenTensors{{"x", wavy({7, 3})}}; };
  EXPECT_EQ(rows({.params = {{"batch", "5"}}}), 5);
  EXPECT_EQ(rows({.feeds = seven}), 7);
  EXPECT_THAT(refusal_of([&] { rows({}); }), HasSubstr("leaves the size of `batch` open"));
  EXPECT_THAT(refusal_of([&] { rows({.params = {{"btach", "5"}}}); }), HasSubstr("did you mean `batch`"));
  EXPECT_THAT(refusal_of([&] {
                rows({.params = {{"batch", "5"}}, .feeds = seven});
              }),
              HasSubstr("`batch` is 5, but"));
}

Tensor listed_reals(const std::vector<float>& values) {
  Tensor tensor(TensorType{DType::f32, {std::ssize(values)}});
  std::ranges::copy(values, tensor.values<float>().begin());
  return tensor;
}

TEST(ModelOperators, ResizeScalesInSinglePrecision) {
  const auto resized = [](std::int64_t length, float scale) {
    return Sketch({length})
        .weight("s", listed_reals({scale}))
        .node("Resize", {"x", "", "s"}, {"y"},
              {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})
        .output({{"x", wavy({length})}});
  };
  EXPECT_THAT(resized(10, 0.7F).shape(), ElementsAre(7));
  EXPECT_EQ(resized(20, 1.1F).number_at(11), wavy({20}).number_at(10));
}

TEST(ModelOperators, AnIndexOutsideItsAxisGivesZeroAndNotTheNextRow) {
  const auto gathered = [](const std::string& op, const Shape& shape, const Shape& indices,
                           const decltype(Node::attributes)& attributes) {
    Sketch sketch({2, 3});
    sketch.node(op, {"x", "i"}, {"y"}, attributes).network.inputs.push_back({"i", DType::i64});
    const Tensor y = sketch.output({{"x", wavy({2, 3})}, {"i", tensor_of(shape, indices)}});
    return std::vector(y.values<float>().begin(), y.values<float>().end());
  };
  const auto last = static_cast<float>(wavy({6}).number_at(5));
  EXPECT_THAT(gathered("GatherElements", {2, 2}, {4, 3, -4, -1}, {{"axis", 1}}), ElementsAre(0, 0, 0, last));
  EXPECT_THAT(gathered("GatherND", {3, 2}, {0, 4, 1, -5, 1, 2}, {}), ElementsAre(0, 0, last));
}

TEST(ModelOperators, MaxAndMinKeepANaNOfEitherSide) {
  for (const std::string op : {"Max", "Min"}) {
    const Tensor y = Sketch({3})
                         .weight("w", listed_reals({NAN, 1, 2}))
                         .node(op, {"x", "w"}, {"y"})
                         .output({{"x", listed_reals({1, NAN, 3})}});
    EXPECT_TRUE(std::isnan(y.number_at(0)) && std::isnan(y.number_at(1))) << op;
    EXPECT_EQ(y.number_at(2), op == "Max" ? 3 : 2);
  }
}

TEST(ModelLayouts, ASmallIntegerWeightTakesOneToo) {
  Sketch sketch({2});
  sketch.weight("w", listed_integers({3, 4})).weight("to", listed_integers({2, 1}));
  sketch.node("Add", {"x", "w"}, {"h"}).node("Reshape", {"h", "to"}, {"y"}).network.inputs[0].dtype =
      DType::i64;
  const auto split = [](const std::string& name, std::uint32_t axis) {
    return Arrangement{.rank_count = 2, .tensor = 2, .layouts = {{{name}, {AxisLayout::split(axis)}}}};
  };
  EXPECT_GT(sketch.graph(split("w", 0)).nodes.size(),
            sketch.graph({.rank_count = 2, .tensor = 2}).nodes.size());
  EXPECT_EQ(sketch.output({{"x", listed_integers({1, 2})}}, split("w", 0)), tensor_of({2, 1}, Shape{4, 6}));
  for (const std::string name : {"w", "to"}) EXPECT_THAT(sketch.refusal(split(name, 7)), HasSubstr("S7"));
}

TEST(ModelNumbers, AMatchOfNaNsIsCalledThat) {
  Sketch sketch({2, 2});
  sketch.node("Exp", {"x"}, {"a"}).node("Neg", {"a"}, {"b"}).node("Sqrt", {"b"}, {"y"});
  EXPECT_THAT(notes_of(outcome_of(bare_scenario(sketch.network, {})).result),
              testing::Contains(HasSubstr("every element of `y` is NaN or infinite")));
}

TEST(ModelSizes, AnInputThatDecidesAShapeMustBeFed) {
  Sketch sketch({6});
  sketch.node("Reshape", {"x", "to"}, {"y"}).network.inputs.push_back({"to", DType::i64, {{{2}}}});
  EXPECT_THAT(sketch.refusal(), HasSubstr("the input `to`, so it must be fed"));
  EXPECT_THAT(sketch.output({{"to", listed_integers({3, -1})}}).shape(), ElementsAre(3, 2));
}

TEST(ModelSizes, AnExampleValueSurvivesPrinting) {
  Sketch sketch({2});
  sketch.node("Relu", {"x"}, {"y"}).network.inputs[0].example = [](const TensorType&) { return wavy({2}); };
  const std::string text = as_tasks_scenario(lower_with_seed(bare_scenario(sketch.network, {}), 0), {});
  const Job again = job_of(text.substr(text.find('\n') + 1));
  EXPECT_EQ(GraphInputs(*again.reference.graph(), 0).whole("x", 0), wavy({2}));
}

TEST(ModelSizes, AHugeModelIsCheckedFromItsShapes) {
  constexpr std::int64_t width = 1 << 18;
  Sketch sketch({8, width});
  sketch.node("MatMul", {"x", "w"}, {"h"}).node("MatMul", {"h", "w"}, {"y"});
  sketch.network.weights.push_back(
      {"w", {DType::f32, {width, width}}, []() -> Tensor { throw InputError("read"); }});
  const Result result = outcome_of(bare_scenario(sketch.network, {})).result;
  EXPECT_EQ(result.verdict, Verdict::proved);
  EXPECT_EQ(result.checked.properties.at(Kind::wrong_value), Coverage::skipped);
  EXPECT_THAT(notes_of(result), testing::Contains(HasSubstr("no numbers were computed")));
}

TEST(ModelBatches, MicrobatchesGiveTheSameValues) {
  const GivenTensors x{{"x", wavy({4, 3, 6})}};
  const Tensor whole = attention_sketch().output(x);
  for (const std::uint32_t parts : {2, 4})
    EXPECT_TRUE(compare(attention_sketch().output(x, {.microbatches = parts}), whole).close());
  EXPECT_THAT(attention_sketch().refusal({.microbatches = 3}), HasSubstr("cannot be cut into 3"));
}

TEST(ModelBatches, MixingTheRowsIsRefused) {
  const Arrangement halves{.microbatches = 2};
  EXPECT_THAT(Sketch({4, 2}).node("Softmax", {"x"}, {"y"}, {{"axis", 0}}).refusal(halves),
              HasSubstr("the Softmax node `make_y` cannot run on 2 micro-batches"));
  EXPECT_THAT(Sketch({4, 2}).weight("w", wavy({4, 2})).node("Add", {"x", "w"}, {"y"}).refusal(halves),
              HasSubstr("the Add node `make_y` cannot run"));
  EXPECT_THAT(Sketch({4, 2}).node("Transpose", {"x"}, {"y"}).refusal(halves),
              HasSubstr("has the batch on axis 1"));
}

double least_possible_bottleneck(std::span<const double> costs, std::size_t parts) {
  double best = std::accumulate(costs.begin(), costs.end(), 0.0);
  for (std::size_t first = 1; first < costs.size() && parts > 1; ++first)
    best = std::min(best, std::max(least_possible_bottleneck(costs.first(first), 1),
                                   least_possible_bottleneck(costs.subspan(first), parts - 1)));
  return best;
}

TEST(ModelStages, NoOtherCutsHaveACheaperSlowestStage) {
  Random random(6);
  for (int round = 0; round < 500; ++round) {
    std::vector<double> costs(1 + random.below(9));
    for (double& cost : costs) cost = static_cast<double>(1 + random.below(1 + random.below(50)));
    const std::size_t parts = 1 + random.below(costs.size());
    std::vector<std::size_t> ends = balanced_cuts(costs, parts);
    ends.push_back(costs.size());
    ASSERT_EQ(ends.size(), parts);
    const double best = least_possible_bottleneck(costs, parts);
    for (std::size_t start = 0; const std::size_t end : ends) {
      ASSERT_LT(start, end);
      EXPECT_LE(least_possible_bottleneck(std::span(costs).subspan(start, end - start), 1), best);
      start = end;
    }
  }
}

TEST(ModelStages, CostsOrNamesDecide) {
  Sketch chain({8, 8});
  chain.weight("small", wavy({8, 8})).weight("large", wavy({8, 24}));
  chain.node("MatMul", {"x", "small"}, {"a"})
      .node("MatMul", {"a", "small"}, {"b"})
      .node("MatMul", {"b", "small"}, {"c"})
      .node("MatMul", {"c", "large"}, {"y"});
  EXPECT_THAT(first_ranks_of(chain.graph({.rank_count = 2, .stages = 2}), "matmul"), ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(first_ranks_of(chain.graph({.rank_count = 2, .stages = 4}), "matmul"), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(first_ranks_of(chain.graph({.rank_count = 2, .stages = 2, .cuts = {{"m*_b"}}}), "matmul"),
              ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(chain.refusal({.rank_count = 3, .stages = 3, .cuts = {{"c"}, {"b"}}}),
              HasSubstr("does not come after"));
  EXPECT_EQ(outcome_of(bare_scenario(chain.network, {.model_ranks = 7})).result.verdict, Verdict::proved);
}

TEST(ModelStages, AStarIsAnyText) {
  for (const char* text : {"a[0].b", "*", "a*", "*b", "a*0*b", "*a[0].b*"})
    EXPECT_TRUE(Pattern{text}.matches("a[0].b")) << text;
  for (const char* text : {"", "a", "0*", "*0", "a*b*b", "a[0].b*b", "a?0*"})
    EXPECT_FALSE(Pattern{text}.matches("a[0].b")) << text;
}

}  // namespace
}  // namespace rehearse::detail::model
