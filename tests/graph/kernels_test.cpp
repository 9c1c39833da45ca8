// The literal results are those of PyTorch 2.14.1.

#include <gtest/gtest.h>

#include <cmath>

#include "graph/compare.h"
#include "graph/operators.h"
#include "graph/optimizer.h"
#include "tests/graph/graphs.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

Tensor reals(Shape shape, const std::vector<double>& values) { return tensor_of(std::move(shape), values); }
Tensor integers(Shape shape, const std::vector<std::int64_t>& values) {
  return tensor_of(std::move(shape), values);
}
Tensor converted(const Tensor& tensor, DType dtype) { return evaluated(cast_operator(dtype), {&tensor, 1}); }

void expect_values(const Tensor& actual, const Tensor& expected, double tolerance = 1e-6) {
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_LT(compare(converted(actual, DType::f64), expected).relative_error, tolerance);
}

struct Kernels : testing::Test {
  const Tensor x = reals({2, 3}, {-1.5, 0, 0.25, 2, -0.5, 3});
  const Tensor p = reals({2, 3}, {0.5, 1, 4, 2, 9, 0.25});
  const Tensor v = reals({3}, {2, -1, 0.5});
  const Tensor column = reals({3, 2}, {-1.5, 2, 0, -0.5, 0.25, 3});
  const Tensor cube = reals({2, 3, 2}, {0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.75});
  const Tensor labels = integers({2}, {2, 0});
  const Tensor grid = integers({2, 2}, {0, 2, 1, 1});
  const Tensor mask = tensor_of<bool>({3}, {true, false, true});
};

TEST_F(Kernels, MatchPyTorchInBothPrecisions) {
  struct Row {
    Operator op;
    std::vector<Tensor> operands;
    Shape shape;
    std::vector<double> values;
  };
  const std::vector<Row> rows{
      {{"add"}, {x, v}, {2, 3}, {0.5, -1, 0.75, 4, -1.5, 3.5}},
      {{"sub", {{"left", 1}}}, {x}, {2, 3}, {2.5, 1, 0.75, -1, 1.5, -2}},
      {{"mul"}, {x, p}, {2, 3}, {-0.75, 0, 1, 4, -4.5, 0.75}},
      {{"div"}, {v, p}, {2, 3}, {4, -1, 0.125, 1, -0.1111111, 2}},
      {{"pow"}, {p, x}, {2, 3}, {2.828427, 1, 1.414214, 4, 0.3333333, 0.015625}},
      {{"pow", {{"right", 3}}}, {x}, {2, 3}, {-3.375, 0, 0.015625, 8, -0.125, 27}},
      {{"lt"}, {x, v}, {2, 3}, {1, 0, 1, 0, 0, 0}},
      {{"le", {{"right", 0}}}, {x}, {2, 3}, {1, 1, 0, 0, 1, 0}},
      {{"gt", {{"left", 0}}}, {x}, {2, 3}, {1, 0, 0, 0, 1, 0}},
      {{"ge"}, {x, p}, {2, 3}, {0, 0, 0, 1, 0, 1}},
      {{"eq"}, {x, p}, {2, 3}, {0, 0, 0, 1, 0, 0}},
      {{"ne"}, {x, p}, {2, 3}, {1, 1, 1, 0, 1, 1}},
      {{"neg"}, {x}, {2, 3}, {1.5, -0, -0.25, -2, 0.5, -3}},
      {{"abs"}, {x}, {2, 3}, {1.5, 0, 0.25, 2, 0.5, 3}},
      {{"relu"}, {x}, {2, 3}, {0, 0, 0.25, 2, 0, 3}},
      {{"exp"}, {x}, {2, 3}, {0.2231302, 1, 1.284025, 7.389056, 0.6065307, 20.08554}},
      {{"tanh"}, {x}, {2, 3}, {-0.9051483, 0, 0.2449187, 0.9640276, -0.4621172, 0.9950548}},
      {{"sigmoid"}, {x}, {2, 3}, {0.1824255, 0.5, 0.5621765, 0.8807971, 0.3775407, 0.9525741}},
      {{"silu"}, {x}, {2, 3}, {-0.2736383, 0, 0.1405441, 1.761594, -0.1887703, 2.857722}},
      {{"gelu"}, {x}, {2, 3}, {-0.1002108, 0, 0.1496766, 1.9545, -0.1542688, 2.99595}},
      {{"log"}, {p}, {2, 3}, {-0.6931472, 0, 1.386294, 0.6931472, 2.197225, -1.386294}},
      {{"sqrt"}, {p}, {2, 3}, {0.7071068, 1, 2, 1.414214, 3, 0.5}},
      {{"softmax"}, {x}, {2, 3}, {0.08899733, 0.3988584, 0.5121443, 0.2631325, 0.02159923, 0.7152683}},
      {{"softmax", {{"axis", 0}}},
       {x},
       {2, 3},
       {0.02931223, 0.6224593, 0.06008665, 0.9706878, 0.3775407, 0.9399133}},
      {{"log_softmax"}, {x}, {2, 3}, {-2.419149, -0.9191489, -0.6691489, -1.335098, -3.835098, -0.3350976}},
      {{"layer_norm"}, {x}, {2, 3}, {-1.401814, 0.5391594, 0.862655, 0.3396823, -1.358729, 1.019047}},
      {{"layer_norm", {{"axis", 0}, {"eps", 0.5}}},
       {x},
       {2, 3},
       {-1.220054, -0.3236877, -0.1742934, 0.8714668, -0.6224763, 1.469044}},
      {{"matmul"}, {x, cube}, {2, 2, 2}, {0.25, -0.0625, 2.75, 3.875, -1.625, -1.9375, 9.5, 10.625}},
      {{"matmul", {{"transpose_b", 1}}}, {x, p}, {2, 2}, {0.25, -2.9375, 12.5, 0.25}},
      {{"matmul", {{"transpose_a", 1}}},
       {x, p},
       {3, 3},
       {3.25, 16.5, -5.5, -1, -4.5, -0.125, 6.125, 27.25, 1.75}},
      {{"sum", {{"axes", Shape{0, -1}}}}, {cube}, {3}, {3.5, 5.5, 7.5}},
      {{"mean", {{"axes", 1}, {"keepdims", 1}}}, {x}, {2, 1}, {-0.4166667, 1.5}},
      {{"mean"}, {x}, {}, {0.5416667}},
      {{"mse_loss"}, {x, p}, {}, {19.47917}},
      {{"cross_entropy"}, {x, labels}, {}, {1.002123}},
      {{"cross_entropy"}, {cube, grid}, {}, {1.18027}},
      {{"embedding"}, {labels, column}, {2, 2}, {0.25, 3, -1.5, 2}},
      {{"where"}, {mask, x, p}, {2, 3}, {-1.5, 1, 0.25, 2, 9, 3}},
      {{"cast", {{"dtype", "i64"}}}, {x}, {2, 3}, {-1, 0, 0, 2, 0, 3}},
      {{"cast", {{"dtype", "bool"}}}, {x}, {2, 3}, {1, 0, 1, 1, 1, 1}},
      {{"reshape", {{"shape", Shape{-1, 2}}}}, {x}, {3, 2}, {-1.5, 0, 0.25, 2, -0.5, 3}},
      {{"transpose", {{"axes", Shape{0, -1}}}},
       {cube},
       {2, 3, 2},
       {0, 1.5, 0.5, 2, 1, 2.5, 0.25, 1.75, 0.75, 2.25, 1.25, 2.75}},
      {{"permute", {{"axes", Shape{1, 2, 0}}}},
       {cube},
       {3, 2, 2},
       {0, 1.5, 0.25, 1.75, 0.5, 2, 0.75, 2.25, 1, 2.5, 1.25, 2.75}},
      {{"concat", {{"axis", 1}}}, {x, p}, {2, 6}, {-1.5, 0, 0.25, 0.5, 1, 4, 2, -0.5, 3, 2, 9, 0.25}},
      {{"slice", {{"axis", 1}, {"start", -2}}}, {x}, {2, 2}, {0, 0.25, -0.5, 3}},
      {{"slice", {{"axis", 1}, {"step", -2}}}, {x}, {2, 2}, {0.25, -1.5, 3, 2}}};
  for (Row row : rows) {
    SCOPED_TRACE(row.op.name);
    expect_values(evaluated(row.op, row.operands), reals(row.shape, row.values));
    for (Tensor& operand : row.operands)
      if (is_real(operand.dtype())) operand = converted(operand, DType::f32);
    expect_values(evaluated(row.op, row.operands), reals(row.shape, row.values));
  }
}

TEST_F(Kernels, OptimizersMatchPyTorchAfterFiveSteps) {
  using enum Optimizer::Method;
  const std::vector<std::pair<Optimizer, std::vector<double>>> rows{
      {{.lr = 0.1}, {1.99674776165768, -1.49857244817086, 0.609248214426665}},
      {{.lr = 0.1, .weight_decay = 0.01, .momentum = 0.9},
       {1.96512193007508, -2.26871535398741, 0.780896531471945}},
      {{.method = adamw}, {1.99489887476139, -1.00494968221158, 0.504975968424558}},
      {{.method = adamw, .lr = 0.1, .weight_decay = 0.2, .beta1 = 0.8, .beta2 = 0.9, .eps = 1e-3},
       {1.37601535065184, -1.38146032223203, 0.932649237048328}}};
  for (const auto& [optimizer, weights] : rows) {
    for (const std::uint32_t microbatches : {1, 2}) {
      GraphBuilder builder = new_builder(microbatches);
      const NodeId w = builder.variable("w", v.type(), v);
      const NodeId y = call(builder, {"tanh"}, {call(builder, {"mul"}, {builder.feed("x", x.type()), w})});
      minimize(builder, call(builder, {"mse_loss"}, {y, builder.feed("p", p.type())}), optimizer);
      builder.fetch("w", w);
      expect_values(run_eagerly(builder.graph(), {{"x", x}, {"p", p}}, 6)[0], reals({3}, weights), 1e-13);
    }
  }
}

TEST_F(Kernels, CallsTakeWhatPyTorchTakes) {
  GraphBuilder builder = new_builder();
  const NodeId matrix = builder.constant(x);
  const NodeId vector = builder.constant(v);
  const NodeId shares = call(builder, {"softmax"}, {builder.constant(p)});
  const std::vector<std::pair<NodeId, Tensor>> rows{
      {call(builder, {"cross_entropy"}, {matrix, shares}), reals({}, {2.2809359})},
      {call(builder, {"cross_entropy"}, {vector, 1}), reals({}, {3.2413113})},
      {call(builder, {"mse_loss"}, {matrix, vector}), reals({}, {3.3020833})},
      {call(builder, {"matmul"}, {matrix, vector}), reals({2}, {-2.875, 6})},
      {call(builder, {"matmul"}, {vector, builder.constant(cube)}), reals({2, 2}, {0, 0.375, 2.25, 2.625})},
      {call(builder, {"matmul"}, {vector, vector}), reals({}, {5.25})},
      {call(builder, {"div"}, {1, vector}), reals({3}, {0.5, -1, 2})},
      {call(builder, {"where"}, {builder.constant(mask), vector, 7}), reals({3}, {2, 7, 0.5})},
      {layer_norm(builder, matrix, {{3}, vector, vector}),
       reals({2, 3}, {-0.8036286, -1.5391594, 0.9313275, 2.6793647, 0.3587293, 1.0095235})}};
  for (std::size_t i = 0; i < rows.size(); ++i) builder.fetch(std::to_string(i), rows[i].first);
  const std::vector<Tensor> fetches = run_eagerly(builder.graph());
  for (std::size_t i = 0; i < rows.size(); ++i) expect_values(fetches[i], rows[i].second);
}

TEST_F(Kernels, DtypesWidenAsInPyTorch) {
  GraphBuilder builder = new_builder();
  const NodeId flags = builder.feed("flags", boolean({2}));
  const NodeId counts = builder.feed("counts", i64({2}));
  const NodeId singles = builder.feed("singles", f32({2}));
  const NodeId doubles = builder.feed("doubles", f64({2}));
  const auto dtype = [&](const char* name, const std::vector<NodeOrNumber>& operands) {
    return name_of(builder.node(call(builder, {name}, operands)).type.dtype);
  };
  EXPECT_EQ(dtype("mul", {singles, 0.1}), "f32");
  EXPECT_EQ(dtype("mul", {2, counts}), "i64");
  EXPECT_EQ(dtype("mul", {counts, 0.5}), "f32");
  EXPECT_EQ(dtype("div", {counts, counts}), "f32");
  EXPECT_EQ(dtype("add", {singles, doubles}), "f64");
  EXPECT_EQ(dtype("add", {flags, 1}), "i64");
  EXPECT_EQ(dtype("mul", {flags, flags}), "bool");
  EXPECT_EQ(dtype("lt", {counts, 0.5}), "bool");
  EXPECT_EQ(dtype("sum", {flags}), "i64");
  EXPECT_EQ(dtype("exp", {counts}), "f32");
  EXPECT_EQ(dtype("where", {flags, doubles, 0}), "f64");
}

TEST_F(Kernels, ExtremeValuesHaveDefinedResults) {
  const auto run = [](const Operator& op, const std::vector<Tensor>& operands) {
    return evaluated(op, operands);
  };
  const Tensor strays = integers({2}, {3, INT64_MIN});
  EXPECT_TRUE(std::isnan(run({"cross_entropy"}, {x, strays}).number_at(0)));
  EXPECT_TRUE(std::isnan(run({"cross_entropy_slopes"}, {x, strays}).number_at(0)));
  EXPECT_EQ(run({"embedding"}, {strays, x}), Tensor(f64({2, 3})));
  EXPECT_EQ(run({"add", {{"right", 1}}}, {integers({}, {INT64_MAX})}), integers({}, {INT64_MIN}));
  EXPECT_EQ(run({"pow", {{"right", 3}}}, {integers({2}, {-2, 5})}), integers({2}, {-8, 125}));
  EXPECT_EQ(converted(reals({2}, {NAN, 1e30}), DType::i64), integers({2}, {INT64_MIN, INT64_MIN}));
  EXPECT_EQ(run({"softmax"}, {reals({3}, {1e4, -INFINITY, 1e4})}), reals({3}, {0.5, 0, 0.5}));
  EXPECT_EQ(run({"matmul"}, {Tensor(f32({2, 0})), Tensor(f32({0, 3}))}), Tensor(f32({2, 3})));
  EXPECT_EQ(run({"sum"}, {Tensor(f32({0, 3}))}), Tensor());
  EXPECT_TRUE(std::isnan(run({"mean"}, {Tensor(f32({0}))}).number_at(0)));
}

TEST(ResultType, NamesTheCauseOfARefusal) {
  struct Row {
    Operator op;
    std::vector<TensorType> operands;
    std::string message;
  };
  const std::vector<Row> rows{
      {{"matmull"}, {}, "unknown operator `matmull`; did you mean `matmul`?"},
      {{"matmul"}, {f32({5, 3})}, "`matmul`: it takes 2 tensors, not 1"},
      {{"matmul"},
       {f32({5, 3}), f32({4, 8})},
       "`matmul`: the shapes [5, 3] and [4, 8] cannot be multiplied: the first has 3 columns and the second "
       "4 rows"},
      {{"add"}, {f32({2, 3}), f32({2})}, "`add`: the shapes [2, 3] and [2] cannot be broadcast together"},
      {{"add"}, {f32({2}), f64({2})}, "`add`: its operands must share a dtype, but are f32 and f64"},
      {{"add"},
       {f32({1LL << 40, 1}), f32({1LL << 40})},
       "`add`: the shape [1099511627776, 1099511627776] is too large"},
      {{"exp"}, {i64({2})}, "`exp`: it takes real numbers, not i64"},
      {{"neg"}, {{DType::i8, {2}}}, "`neg`: a tensor must be f32, f64, bf16, f16, i64 or bool, not i8"},
      {{"sum", {{"axis", 0}}}, {f32({2})}, "`sum`: it has no attribute `axis`; did you mean `axes`?"},
      {{"sum", {{"axes", 1}}}, {f32({2})}, "`sum`: the shape [2] has no axis 1"},
      {{"sum", {{"axes", Shape{0, -1}}}}, {f32({2})}, "`sum`: axis 0 is named twice"},
      {{"reshape"}, {f32({2})}, "`reshape`: `shape` is missing"},
      {{"reshape", {{"shape", Shape{4, -1}}}},
       {f32({6})},
       "`reshape`: the 6 elements of the shape [6] do not fit the shape [4, -1]"},
      {{"cross_entropy"},
       {f32({4, 3}), f32({4})},
       "`cross_entropy`: the labels must have dtype i64, not f32"}};
  for (const Row& row : rows) EXPECT_EQ(refusal_of([&] { result_type(row.op, row.operands); }), row.message);
}

}  // namespace
}  // namespace rehearse::detail
