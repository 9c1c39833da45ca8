#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "graph/compare.h"
#include "graph/gradients.h"
#include "tests/graph/examples.h"

namespace rehearse::detail {
namespace {

template <class Half>
void expect_rounding_to_nearest_even(std::uint16_t infinity) {
  const auto of_bits = [](unsigned bits) -> float {
    return std::bit_cast<Half>(static_cast<std::uint16_t>(bits));
  };
  const auto bits_of = [](float value) -> unsigned { return std::bit_cast<std::uint16_t>(Half(value)); };
  for (unsigned bits = 0; bits + 1 < infinity; ++bits) {
    const float low = of_bits(bits);
    const float tie = low + (of_bits(bits + 1) - low) / 2;
    ASSERT_EQ(bits_of(low), bits);
    ASSERT_EQ(bits_of(-low), bits | 0x8000U);
    ASSERT_EQ(bits_of(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(bits_of(tie), bits + bits % 2);
    ASSERT_EQ(bits_of(std::nextafter(tie, INFINITY)), bits + 1);
  }
  EXPECT_EQ(of_bits(infinity), INFINITY);
  EXPECT_EQ(bits_of(std::numeric_limits<float>::max()), infinity);
  EXPECT_TRUE(std::isnan(of_bits(bits_of(std::bit_cast<float>(0x7F80'0001U)))));
}

TEST(Halves, RoundToTheNearestAndTiesToEven) {
  expect_rounding_to_nearest_even<F16>(0x7C00);
  expect_rounding_to_nearest_even<BF16>(0x7F80);
  EXPECT_EQ(F16(0.1F), 0.0999755859375F);
  EXPECT_EQ(BF16(0.1F), 0.10009765625F);
  EXPECT_EQ(F16(4e-8F), 0x1p-24F);
  EXPECT_EQ(F16(65519.0F), 65504.0F);
  EXPECT_EQ(F16(65520.0F), INFINITY);
}

std::vector<Tensor> reals_as(DType dtype, std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors)
    if (is_real(tensor.dtype())) tensor = cast_tensor(tensor, dtype);
  return tensors;
}

TEST(Halves, EveryOperatorRoundsItsF32ResultOnce) {
  Random random(3);
  for (const OperatorExample& example : all_examples()) {
    const DType half = random.below(2) == 0 ? DType::bf16 : DType::f16;
    const std::vector<Tensor> operands = reals_as(half, random_operands(example, random));
    const Tensor wide = evaluated(example.op, reals_as(DType::f32, operands));
    const bool is_rounded = wide.dtype() == DType::f32 && !example.op.attributes.contains("dtype") &&
                            std::ranges::any_of(operands, is_half, &Tensor::dtype);
    EXPECT_EQ(evaluated(example.op, operands), is_rounded ? cast_tensor(wide, half) : wide)
        << described(example);
  }
}

// Of the result's sum with fixed weights. Feeds have gradients of their own dtype, and constants of f32.
std::vector<Tensor> slopes_at(const Operator& op, const std::vector<Tensor>& operands, bool are_fed) {
  GraphBuilder builder = new_builder();
  GivenTensors given;
  std::vector<NodeId> nodes;
  for (const Tensor& operand : operands) {
    const std::string name = std::to_string(nodes.size());
    nodes.push_back(are_fed ? builder.feed(name, operand.type()) : builder.constant(operand));
    if (are_fed) given[name] = operand;
  }
  const NodeId result = cast_to(builder, builder.apply(op, nodes), DType::f32);
  const NodeId weights = builder.variable("weights", builder.node(result).type);
  const NodeId loss = builder.apply({"sum"}, {builder.apply({"mul"}, {result, weights})});
  for (const NodeId gradient : add_gradients(builder, loss, nodes))
    if (gradient != none<NodeId>) builder.fetch(std::to_string(builder.graph().fetches.size()), gradient);
  return run_eagerly(builder.graph(), given);
}

TEST(Halves, EveryGradientIsCloseToThatOfF32) {
  Random random(4);
  for (const OperatorExample& example : forward_examples()) {
    if (!has_gradient(example) || example.op.attributes.contains("dtype")) continue;
    const std::vector<Tensor> operands = reals_as(DType::f16, random_operands(example, random));
    const bool are_fed = random.below(2) == 0;
    const std::vector<Tensor> right = slopes_at(example.op, reals_as(DType::f32, operands), are_fed);
    const std::vector<Tensor> found = slopes_at(example.op, operands, are_fed);
    ASSERT_EQ(found.size(), right.size()) << described(example);
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i].dtype(), are_fed ? DType::f16 : DType::f32) << described(example);
      EXPECT_LE(distance_between(cast_tensor(found[i], DType::f32), right[i]),
                0.01 * norm_of(right[i]) + 0.002)
          << described(example);
    }
  }
}

// The dtypes are those that PyTorch gives.
TEST(Halves, PromoteAsInPyTorch) {
  using enum DType;
  const Shape axis{2};
  const std::vector<std::tuple<TensorType, TensorType, DType>> cases{
      {{bf16, axis}, {f16, axis}, f32}, {{bf16, axis}, {f32, axis}, f32}, {{bf16, axis}, {i64, axis}, bf16},
      {{bf16, axis}, {f64, {}}, bf16},  {{f16, axis}, {bf16, {}}, f16},   {{f32, axis}, {bf16, {}}, f32},
      {{i64, axis}, {bf16, {}}, bf16},  {{bf16, {}}, {f32, {}}, f32},     {{bf16, {}}, {f16, {}}, f32}};
  for (const auto& [first, second, dtype] : cases) {
    GraphBuilder builder = new_builder();
    const NodeId a = builder.feed("a", first);
    const NodeId b = builder.feed("b", second);
    EXPECT_EQ(builder.node(call(builder, {"mul"}, {a, b})).type.dtype, dtype)
        << text_of(first) << text_of(second);
    EXPECT_EQ(builder.node(call(builder, {"div"}, {b, a})).type.dtype, dtype)
        << text_of(first) << text_of(second);
  }
}

TEST(Halves, ANumberIsRoundedForAComparisonOnly) {
  GraphBuilder builder = new_builder();
  const NodeId tenth = builder.variable("tenth", {DType::bf16, {}}, tensor_of<double>({}, {0.1}));
  const NodeId small = builder.variable("small", {DType::f16, {}}, tensor_of<double>({}, {0x1p-10}));
  builder.fetch("equal", call(builder, {"eq"}, {tenth, 0.1}));
  builder.fetch("product", call(builder, {"mul"}, {small, 0x1p20}));
  const std::vector<Tensor> fetches = run_eagerly(builder.graph());
  EXPECT_EQ(fetches[0].number_at(0), 1);
  EXPECT_EQ(fetches[1], cast_tensor(tensor_of<float>({}, {1024}), DType::f16));
}

}  // namespace
}  // namespace rehearse::detail
