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

// At these sizes a call to BLAS costs more than the arithmetic.
void run_stage(const Operator& op, Operands operands, Tensor& result) {
  element::Stage stage{
      operands[0]->shape()[0],       operands[0]->shape()[1], real_attribute(op, "gain"), operands.size(), {},
      result.values<double>().data()};
  std::ranges::transform(operands, stage.operands.begin(),
                         [](const Tensor* operand) { return operand->values<double>().data(); });
  for (std::int64_t i = 0, count = result.count(); i < count; ++i) stage(i);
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
           .kernel = run_stage},
          {.name = "stage_input_gradient",
           .arity = {4, 4},
           .attributes = {"gain"},
           .type = [](const Operator& op, OperandTypes operands) { return rows_type(op, operands, 2); },
           .kernel = run_stage},
          {.name = "stage_weight_gradient",
           .arity = {3, 3},
           .attributes = {"gain"},
           .type = weights_type,
           .kernel = run_stage},
          {.name = "stage_loss_gradient",
           .arity = {2, 2},
           .domain = Domain::reals,
           .type = same_type,
           .kernel = loss_gradient}};
}

}  // namespace rehearse::detail
