// The fused kernels of a pipeline stage, y = x + gain * tanh(x w), on f64 matrices. Each of a schedule's F, I
// and W is one of them, and so one task.

#include <fmt/core.h>

#include <cmath>

#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

// Checks that the operand at `weights`, if any, is [width, width] and that the others are [rows, width].
TensorType rows_type(const Operator& op, OperandTypes operands, std::optional<std::size_t> weights) {
  real_attribute(op, "gain");
  const TensorType& rows = operands[0];
  if (rows.dtype != DType::f64 || rows.shape.size() != 2) {
    throw InputError(fmt::format("the input must be an f64 matrix, not {}", text_of(rows)));
  }
  for (std::size_t position = 1; position < operands.size(); ++position) {
    const TensorType expected{DType::f64, {rows.shape[position == weights ? 1 : 0], rows.shape[1]}};
    if (operands[position] == expected) continue;
    throw InputError(fmt::format("operand {} must be {}, not {}", position, text_of(expected),
                                 text_of(operands[position])));
  }
  return rows;
}

TensorType weights_type(const Operator& op, OperandTypes operands) {
  const std::int64_t width = rows_type(op, operands, {}).shape[1];
  return {DType::f64, {width, width}};
}

// Calls `visit(in, weight, out)` for each term of x w, with its positions in x, in w and in the product.
// At these sizes a call to BLAS costs more than the arithmetic.
template <class Visit>
void for_each_term(const Tensor& x, const Visit& visit) {
  const std::int64_t width = x.shape()[1];
  for (std::int64_t row = 0; row < x.shape()[0]; ++row) {
    for (std::int64_t in = 0; in < width; ++in) {
      for (std::int64_t out = 0; out < width; ++out)
        visit(row * width + in, in * width + out, row * width + out);
    }
  }
}

// Operands: x, w.
void forward(const Operator& op, Operands operands, Tensor& result) {
  const auto x = operands[0]->values<double>();
  const auto w = operands[1]->values<double>();
  const auto y = result.values<double>();
  std::ranges::fill(y, 0);
  for_each_term(*operands[0], [&](auto in, auto weight, auto out) { y[out] += x[in] * w[weight]; });
  const double gain = real_attribute(op, "gain");
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = x[i] + gain * std::tanh(y[i]);
}

// The gradient of x w, from operands that start with x and y and end with y's gradient.
std::vector<double> product_gradient(const Operator& op, Operands operands) {
  const auto x = operands[0]->values<double>();
  const auto y = operands[1]->values<double>();
  const auto dy = operands.back()->values<double>();
  const double gain = real_attribute(op, "gain");
  std::vector<double> gradient(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double tanh = (y[i] - x[i]) / gain;
    gradient[i] = dy[i] * gain * (1 - tanh * tanh);
  }
  return gradient;
}

// Operands: x, y, w, y's gradient.
void input_gradient(const Operator& op, Operands operands, Tensor& result) {
  const std::vector<double> dz = product_gradient(op, operands);
  const auto w = operands[2]->values<double>();
  const auto dx = result.values<double>();
  std::ranges::copy(operands[3]->values<double>(), dx.begin());
  for_each_term(*operands[0], [&](auto in, auto weight, auto out) { dx[in] += dz[out] * w[weight]; });
}

// Operands: x, y, y's gradient.
void weight_gradient(const Operator& op, Operands operands, Tensor& result) {
  const std::vector<double> dz = product_gradient(op, operands);
  const auto x = operands[0]->values<double>();
  const auto dw = result.values<double>();
  std::ranges::fill(dw, 0);
  for_each_term(*operands[0], [&](auto in, auto weight, auto out) { dw[weight] += x[in] * dz[out]; });
}

// Operands: the prediction, the target.
void loss_gradient(const Operator&, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    const auto prediction = operands[0]->values<T>();
    const auto target = operands[1]->values<T>();
    const auto gradient = result.values<T>();
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      gradient[i] = 2 * (prediction[i] - target[i]) / static_cast<T>(gradient.size());
    }
  });
}

}  // namespace

OperatorFamily stage_operators() {
  return {{.name = "stage_forward",
           .arity = {2, 2},
           .attributes = {"gain"},
           .type = [](const Operator& op, OperandTypes operands) { return rows_type(op, operands, 1); },
           .kernel = forward},
          {.name = "stage_input_gradient",
           .arity = {4, 4},
           .attributes = {"gain"},
           .type = [](const Operator& op, OperandTypes operands) { return rows_type(op, operands, 2); },
           .kernel = input_gradient},
          {.name = "stage_weight_gradient",
           .arity = {3, 3},
           .attributes = {"gain"},
           .type = weights_type,
           .kernel = weight_gradient},
          {.name = "stage_loss_gradient",
           .arity = {2, 2},
           .domain = Domain::reals,
           .type = same_type,
           .kernel = loss_gradient}};
}

}  // namespace rehearse::detail
