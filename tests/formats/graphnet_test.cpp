#include <gmock/gmock.h>

#include <set>

#include "checker/check.h"
#include "commands/open.h"
#include "formats/models/lower.h"
#include "graph/eager.h"
#include "tests/graphnet_sample.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;
using Elements = std::vector<double>;

Tensor first_output(const model::ImportedModel& network, const model::Sizes& sizes = {}) {
  const Graph graph = model::lower(network, {sizes}, {}, {});
  const GraphInputs inputs(graph, 0);
  return Eager(graph, inputs, Limits{}.tensor_bytes).step().at(0);
}

Elements elements_in(const Tensor& tensor) {
  Elements elements(tensor.count());
  for (std::int64_t i = 0; i < tensor.count(); ++i) elements[i] = tensor.number_at(i);
  return elements;
}

void expect_result(const std::string& body, const Shape& shape, const Elements& elements) {
  const Tensor result = first_output(sample_model(body));
  EXPECT_EQ(result.shape(), shape) << body;
  EXPECT_THAT(elements_in(result), testing::Pointwise(testing::DoubleNear(1e-4), elements)) << body;
}

TEST(GraphNet, WritesInPlaceReachEveryNameOfTheTensor) {
  for (const std::string write : {"torch.nn.functional.relu(y, inplace=True)", "y.relu_()",
                                  "torch.nn.functional.relu(y, True)", "y *= y > 0"})
    expect_result("y = x + 0\nz = y\n" + write + "\nreturn (z,)", {2, 3}, {1, 0, 3, 0, 5, 0});
  expect_result("y = x + 0\nz = y\ny = y + 1\nreturn (z,)", {2, 3}, {1, -2, 3, -4, 5, -6});
  expect_result("y = x + 0\nboth = [y, x]\ny += 1\nreturn (torch.cat(both)[:, 0],)", {4}, {2, -3, 1, -4});
}

TEST(GraphNet, AWriteAcrossWhatMayBeACopyIsRefusedOnlyIfItIsSeen) {
  const std::string write = "y = x.t() + 0\nflat = y.reshape(6)\nflat += 1\n";
  expect_result("y = x.float()\nwhole = x.long()\nwhole += 1\nreturn y[0]", {3}, {1, -2, 3});
  expect_result(write + "return (flat,)", {6}, {2, -3, -1, 6, 4, -5});
  EXPECT_THAT(refusal_of([&] { first_output(sample_model(write + "return (y,)")); }),
              HasSubstr("`reshape` at line 5, and the sample does not show whether that copies"));
}

TEST(GraphNet, ARealWithoutAxesDoesNotWidenATensor) {
  const std::string meta =
      sample_meta + "class E:\n name = 'L_self_e'\n shape = []\n dtype = 'torch.float64'\n data = [0.5]\n";
  const auto dtype_of_result = [&](const std::string& body) {
    return first_output(sample_model(body, meta, "x, L_self_e")).dtype();
  };
  EXPECT_EQ(dtype_of_result("return x * L_self_e"), DType::f32);
  EXPECT_EQ(dtype_of_result("return x.long() * L_self_e"), DType::f64);
  EXPECT_EQ(dtype_of_result("return x.long() * L_self_e.item()"), DType::f32);
  EXPECT_EQ(dtype_of_result("return x[0, 0] * L_self_e"), DType::f64);
}

// A causal mask that also hides padding, in the way that Transformers builds it.
TEST(GraphNet, AMaskFromVmapFollowsItsInputInEachMicrobatch) {
  const std::string meta =
      "class M:\n name = 'm'\n shape = [2, 3]\n dtype = 'torch.int64'\n data = [1, 1, 1, 1, 1, 1]\n";
  const model::ImportedModel network = sample_model(R"(f = torch._functorch.predispatch
f._vmap_increment_nesting(2, "error")
row = f._add_batch_dim(torch.arange(2), 0, 1)
head = f._add_batch_dim(torch.arange(1), 0, 2)
query = f._add_batch_dim(torch.arange(1, 3), 0, 3)
key = f._add_batch_dim(torch.arange(3), 0, 4)
seen = query.new_ones((), dtype=torch.bool).__and__(key.le(query)).__and__(torch.ops.aten.index(m.bool(), [row, key]))
return f._remove_batch_dim(f._remove_batch_dim(f._remove_batch_dim(f._remove_batch_dim(seen, 4, 3, 0), 3, 2, 0), 2, 1, 0), 1, 2, 0))",
                                                    meta, "m");
  for (const std::uint32_t microbatches : {1, 2}) {
    const Graph graph = model::lower(network, {}, {.microbatches = microbatches}, {});
    const GraphInputs inputs(graph, 0, {{"m", tensor_of({2, 3}, Shape{0, 1, 1, 1, 1, 0})}});
    const Tensor mask = Eager(graph, inputs, Limits{}.tensor_bytes).step().at(0);
    EXPECT_EQ(mask.shape(), (Shape{2, 1, 2, 3}));
    EXPECT_EQ(elements_in(mask), (Elements{0, 1, 0, 0, 1, 1, 1, 1, 0, 1, 1, 0}));
  }
}

TEST(GraphNet, IntegersWithoutDataFillTheirBounds) {
  const std::string meta =
      "class X:\n name = 'x'\n shape = [200]\n dtype = 'torch.int64'\n min_val = 3\n max_val = 6\n";
  const Elements drawn = elements_in(first_output(sample_model("return x", meta)));
  EXPECT_THAT(std::set(drawn.begin(), drawn.end()), testing::ElementsAre(3, 4, 5, 6));
}

// The numbers are PyTorch's.
TEST(GraphNet, CallsMeanWhatTheyMeanInPyTorch) {
  expect_result(
      "return torch.conv2d(x[None, None], x[None, None, :, 1:], x[0, :1], (1, 2), (1, 0), (1, 1), 1)",
      {1, 1, 3, 1}, {18, -57, 24});
  expect_result("return torch.conv1d(x[None], x[:, None, :2], None, 1, 1, 2, 2)", {1, 2, 3},
                {4, -5, -2, 25, -14, -20});
  expect_result(
      "return torch.nn.functional.max_pool2d(x[None, None], 2, 2, 0, 1, ceil_mode=True, "
      "return_indices=False)",
      {1, 1, 1, 2}, {5, 3});
  expect_result("return torch._C._nn.avg_pool2d(x[None, None], 2, 2, 1, False, False, None)", {1, 1, 2, 2},
                {1, 0.5, -4, -0.5});
  expect_result("return torch.nn.functional.adaptive_avg_pool2d(x[None], (1, 2))", {1, 1, 2}, {0, 0});
  expect_result("return torch.nn.functional.adaptive_avg_pool2d(x[None], (3, 1))", {1, 3, 1},
                {0.66667, -0.5, -1.66667});
  expect_result("return torch._C._nn.linear(x, x * 2, x[:, 0])", {2, 2}, {29, -68, -63, 150});
  expect_result("return torch.nn.functional.batch_norm(x, x[0], x[1].abs(), x[1], x[0], False, 0.1, 0.5)",
                {2, 3}, {1, -2, 3, 10.42809, 12.92405, 24.18054});
  expect_result("return torch.nn.functional.layer_norm(x, (3,), x[0], None, 0.5)", {2, 3},
                {0.15339, 2.45429, 3.22125, -0.48247, -2.75698, -2.68806});
  expect_result("return torch.nn.functional.group_norm(x.view(1, 6, 1), 2).flatten(1)", {1, 6},
                {0.16222, -1.29777, 1.13555, -0.48771, 1.39347, -0.90575});
  expect_result("return torch.nn.functional.embedding(torch.arange(1, 2), x, None, None, 2.0, False, False)",
                {1, 3}, {-4, 5, -6});
  expect_result("return torch._C._nn.scaled_dot_product_attention(x / 9, x, x, is_causal=True)", {2, 3},
                {1, -2, 3, -3.99541, 4.99357, -5.99174});
  expect_result("return torch._C._nn.scaled_dot_product_attention(x, x, x, attn_mask=x[:, :2], scale=0.01)",
                {2, 3}, {0.84764, -1.7867, 2.72575, -3.99979, 4.99971, -5.99963});
  expect_result("return torch._C._nn.gelu(x[0], approximate='tanh')", {3}, {0.84119, -0.0454, 2.99636});
  expect_result(
      "return torch.nn.functional.hardswish(x[0]) + torch.nn.functional.relu6(x[1] * 2) + "
      "torch.nn.functional.leaky_relu(x[0], 0.5)",
      {3}, {1.66667, 4.66667, 6});
  expect_result("return torch.nn.functional.softmax(x, dim=0, _stacklevel=5)[0]", {3},
                {0.99331, 0.00091, 0.99988});
  expect_result("return (2 ** x[0] - x[1] // 4).clamp(max=5)", {3}, {3, -0.75, 5});
  expect_result("return x.where((x > 0) & (x < 4), 7.0).mean((0,), keepdim=True)", {1, 3}, {4, 7, 5});
  expect_result("return x.masked_fill(x.to(torch.int64) == 5, -1).sum(-1)", {2}, {2, -11});
  expect_result("return x[(slice(None, None, None), None, slice(1, None, 2))]", {2, 1, 1}, {-2, 5});
  expect_result("return x[..., -1].unsqueeze(-1).expand(-1, 2).t().contiguous()", {2, 2}, {3, -6, 3, -6});
  expect_result("return x.reshape(x.size()[1], x.shape[0] // 2, -1).permute((2, 0, 1)).squeeze(2)", {2, 3},
                {1, 3, 5, -2, -4, -6});
  expect_result("return x.split([1, 2], dim=1)[1] + x.chunk(2, 1)[-1] + x.unbind(1)[0]", {2, 2},
                {2, 2, 0, -16});
  expect_result("return torch.stack([x[0], torch.ones(3)], 1)", {3, 2}, {1, 1, -2, 1, 3, 1});
  expect_result("return torch.nn.functional.pad(x[:1], (1, 0, 0, 1), value=9.0)", {2, 4},
                {9, 1, -2, 3, 9, 9, 9, 9});
}

TEST(GraphNet, ASizeIsANumberWhichNoWriteChanges) {
  for (const std::string size : {"x.size(0)", "x.shape[1] - 1", "1 + 1"})
    expect_result("n = " + size + "\nm = n\nn += 1\nreturn x[0] * m + n", {3}, {5, -1, 9});
  const std::string meta =
      sample_meta + "class S:\n name = 's7'\n shape = []\n dtype = 'torch.int64'\n data = [2]\n";
  EXPECT_EQ(elements_in(first_output(sample_model("m = s7\ns7 += 1\nreturn x[0] * m + s7", meta, "x, s7"))),
            (Elements{5, -1, 9}));
}

TEST(GraphNet, AListOfIndicesPicksRows) {
  expect_result("rows = [-1, 0]\nreturn x[rows]", {2, 3}, {-4, 5, -6, 1, -2, 3});
  expect_result("return x[(1, 0)]", {}, {-4});
  EXPECT_THAT(refusal_of([] { first_output(sample_model("return x[[2]]")); }), HasSubstr("lies outside"));
  EXPECT_THAT(refusal_of([] { first_output(sample_model("return x[[True, False]]")); }),
              HasSubstr("`index`"));
}

TEST(GraphNet, NegativeIndicesInTheDataCountFromTheEnd) {
  const std::string meta =
      sample_meta + "class I:\n name = 'i'\n shape = [2]\n dtype = 'torch.int64'\n data = [-1, 0]\n";
  EXPECT_EQ(elements_in(first_output(sample_model("return x[i]", meta, "x, i"))),
            (Elements{-4, 5, -6, 1, -2, 3}));
}

TEST(GraphNet, TheThirdArgumentOfSoftmaxIsADtypeOrAStackLevel) {
  EXPECT_EQ(first_output(sample_model("return torch.softmax(x, 1, torch.float64)")).dtype(), DType::f64);
  EXPECT_EQ(first_output(sample_model("return torch.nn.functional.softmax(x, 1, 5)")).dtype(), DType::f32);
}

// SqueezeNet in small, as TorchDynamo writes it.
TEST(GraphNet, AFireModuleBetweenItsPools) {
  expect_result(R"(t = torch.arange(36).float()
w = t.cos()
pooled = torch.nn.functional.max_pool2d((t * t.sin() / 9).view(1, 1, 6, 6), 3, 2, 0, 1, ceil_mode=True, return_indices=False)
a = torch.conv2d(pooled, w[:2].view(2, 1, 1, 1), x[0, :2], (1, 1), (0, 0), (1, 1), 1)
squeezed = torch.nn.functional.relu(a, inplace=True); a = None
b = torch.conv2d(squeezed, w[:4].view(2, 2, 1, 1), x[0, :2], (1, 1), (0, 0), (1, 1), 1)
c = torch.conv2d(squeezed, w.view(2, 2, 3, 3), x[0, 1:], (1, 1), (1, 1), (1, 1), 1)
fire = torch.cat([torch.nn.functional.relu(b, inplace=True), torch.nn.functional.relu(c, inplace=True)], 1)
kept = torch.nn.functional.dropout(fire, 0.5, False, False)
return (torch.flatten(torch.nn.functional.adaptive_avg_pool2d(kept, (1, 1)), 1),))",
                {1, 4}, {3.83650, 0, 0.59759, 4.71439});
}

TEST(GraphNet, ArgumentsAreDrawnFromTheMetadata) {
  const std::string meta =
      "class X:\n name = 'x'\n shape = [200000]\n dtype = 'torch.float16'\n mean = 3.0\n std = 2\n data = "
      "None\n";
  const std::string moments = "m = x.mean()\nreturn (torch.stack([m, ((x - m) ** 2).mean().sqrt()]),)";
  EXPECT_THAT(elements_in(first_output(sample_model(moments, meta))),
              testing::Pointwise(testing::DoubleNear(0.1), Elements{3, 2}));
  EXPECT_EQ(std::ranges::min(elements_in(first_output(sample_model("return x", meta + " min_val = 1\n")))),
            1);
}

TEST(GraphNet, ASymbolicSizeIsThatOfTheNextTensorAndNotItsDummyData) {
  const model::ImportedModel network = sample_model(
      "return (x.view(s7, -1),)",
      sample_meta + "class S:\n name = 's7'\n shape = []\n dtype = 'torch.int64'\n data = [4]\n", "s7, x",
      "dynamic_dim_constraint_symbol2example_value = {S0: 2, S1: 5}\ndynamic_dim_constraint_input_shapes = "
      "[([S0, S1], 'x')]\n");
  EXPECT_EQ(first_output(network).shape(), (Shape{5, 2}));
  EXPECT_EQ(first_output(network, {{"S1", 7}}).shape(), (Shape{7, 2}));
}

TEST(GraphNet, ACallBelongsToTheModuleOfItsParameters) {
  const std::string weight = "L_self_modules_layers_modules_3_modules_up_proj_parameters_weight_";
  const model::ImportedModel network = sample_model(
      "return (x * " + weight + ").relu()",
      sample_meta + "class W:\n name = '" + weight + "'\n shape = [3]\n dtype = 'torch.float32'\n",
      "x, " + weight);
  EXPECT_EQ(network.nodes.at(0).scope, "layers.3.up_proj");
  EXPECT_EQ(network.nodes.at(1).scope, "");
}

TEST(GraphNet, EveryCopyOfTheWeightsCountsAgainstTheLimit) {
  const model::ImportedModel network = sample_model(
      "return x @ L_self_w.t()[:, :4]",
      sample_meta + "class W:\n name = 'L_self_w'\n shape = [1000, 3]\n dtype = 'torch.float32'\n",
      "x, L_self_w");
  const Scenario scenario = model::bare_scenario(network, {});
  const auto values_with = [&](std::uint64_t copies) {
    CheckOptions options{.assumptions = assumptions_of(scenario, {})};
    options.limits.tensor_bytes.most = copies * 12'000;
    return check(scenario, options).result.checked.properties[Kind::wrong_value];
  };
  EXPECT_EQ(values_with(4), Coverage::skipped);
  EXPECT_EQ(values_with(8), Coverage::sampled);
}

TEST(GraphNet, OutputsKeepTheirNames) {
  EXPECT_THAT(sample_model("y = x + 1\nz = y\nreturn (y, None, z, x)").outputs,
              testing::ElementsAre("y", "z", "x_2"));
}

TEST(GraphNet, BadInputNamesThePlaceAndTheCause) {
  std::string doubling = "a = [x]";
  for (int i = 0; i < 60; ++i) doubling += "\na = [a, a]";
  for (const auto& [body, cause] : std::vector<std::pair<std::string, std::string>>{
           {"for i in x: pass", "model.py:4:3: `forward` must be straight-line"},
           {"y = z\nz = x", "model.py:4:7: `z` is used before"},
           {"y = x", "returns nothing"},
           {"return (x.fft(), os.system('true'))", "`fft` and `os.system`"},
           {"return x.view(4)", "model.py:4:10"},
           {"return x.relu(1, 2)", "more arguments"},
           {"return torch.mul(x, x, alpha=2)", "its argument `alpha` is not supported"},
           {"return torch.div(x, 2, rounding_mode='up')", "the value `up` of `rounding_mode`"},
           {"return torch.conv1d(x[None], x[None], None, 2, 'same')", "needs a stride of 1"},
           {"return x.expand(2, 1)", "[2, 3] cannot be expanded to [2, 1]"},
           {"y = x[0] + 0\ny += x\nreturn y", "cannot be written to a tensor of shape [3]"},
           {"y = x + 0\ny.unfold(1, 2, 1).mul_(2)\nreturn y", "may overlap"},
           {"return x.clone().transpose_(0, 1)", "`transpose_`"},
           {"return x[[0, 1], [0, 1, 2]]", "do not broadcast"},
           {"return torch._C._functorch._add_batch_dim(x[0], 0, 1).sum()", "inside `vmap`"},
           {"return torch._C._functorch._add_batch_dim(x[0], 0, 1) + x[1]", "inside `vmap`"},
           {"return torch.nn.functional.dropout(x, 0.5, True)", "training"},
           {"return x[0, 0, 0]", "does not fit"},
           {"return x.split(2, 1)[2]", "no part 2"},
           {"return x.split(2, 1)", "`tuple`"},
           {"return torch.cat(x.split(2, 1), 1)", "a whole tuple of tensors"},
           {doubling, "--max-script-steps"}}) {
    EXPECT_THAT(refusal_of([&, &text = body] { first_output(sample_model(text)); }), HasSubstr(cause));
  }
  EXPECT_THAT(refusal_of([] { sample_model("return x", ""); }),
              HasSubstr("no class describes the argument `x`"));
  EXPECT_THAT(refusal_of([] { sample_model("return x", sample_meta + " shape = [2]\n"); }),
              HasSubstr("weight_meta.py:5:9: `data` has 6"));
}

}  // namespace
}  // namespace rehearse::detail
