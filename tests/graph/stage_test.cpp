#include <gtest/gtest.h>

#include <cmath>

#include "graph/operators.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

Operator with_gain(const char* name) { return {name, {{"gain", 0.5}}}; }

TEST(StageOperators, AgreeWithAWorkedExample) {
  const Tensor x = tensor_of<double>({1, 2}, {1, 2});
  const Tensor w = tensor_of<double>({2, 2}, {0, 1, 0, 0});  // So x w is [0, 1].
  const Tensor dy = tensor_of<double>({1, 2}, {4, 6});
  const Tensor y = evaluated(with_gain("stage_forward"), std::vector{x, w});
  const double slope = 1 - std::pow(std::tanh(1.0), 2);
  const std::vector<std::pair<Tensor, std::vector<double>>> results{
      {y, {1, 2 + std::tanh(1.0) / 2}},
      {evaluated(with_gain("stage_input_gradient"), std::vector{x, y, w, dy}), {4 + 3 * slope, 6}},
      {evaluated(with_gain("stage_weight_gradient"), std::vector{x, y, dy}), {2, 3 * slope, 4, 6 * slope}},
      {evaluated({"stage_loss_gradient"}, std::vector{x, dy}), {-3, -4}}};
  for (const auto& [actual, expected] : results) {
    ASSERT_EQ(actual.count(), std::ssize(expected));
    for (int i = 0; i < actual.count(); ++i) EXPECT_NEAR(actual.number_at(i), expected[i], 1e-14);
  }
}

TEST(StageOperators, RefuseOperandsThatTheKernelsWouldOverrun) {
  const auto refusal = [](const TensorType& x, const TensorType& w) {
    return refusal_of([&] { result_type(with_gain("stage_forward"), std::vector{x, w}); });
  };
  const TensorType rows{DType::f64, {3, 2}};
  EXPECT_NE(refusal(rows, rows).find("must be f64[2, 2]"), std::string::npos);
  EXPECT_NE(refusal({DType::f64, {2}}, rows).find("must be an f64 matrix"), std::string::npos);
}

}  // namespace
}  // namespace rehearse::detail
