// What optimizers are made of. `weighted_sum(a, b)` is `alpha * a + beta * b`, and
// `adamw_step(weight, mean, mean_square, step)` is the weight after step number `step`, counted from 1.

#include "graph/element.h"
#include "graph/operators/geometry.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

TensorType weighted_sum_type(const Operator& op, OperandTypes operands) {
  real_attribute(op, "alpha");
  real_attribute(op, "beta");
  return same_type(op, operands);
}

void weighted_sum(const Operator& op, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    const auto alpha = static_cast<T>(real_attribute(op, "alpha"));
    const auto beta = static_cast<T>(real_attribute(op, "beta"));
    std::ranges::transform(operands[0]->values<T>(), operands[1]->values<T>(), result.values<T>().begin(),
                           [=](T a, T b) { return alpha * a + beta * b; });
  });
}

TensorType adamw_type(const Operator& op, OperandTypes operands) {
  adam_settings(op);
  if (!is_real(operands[0].dtype)) throw InputError("the weight must be real");
  for (const TensorType& moment : operands.subspan(1, 2))
    require_dtype(moment, operands[0].dtype, "a moment");
  require_shape(operands[3], {}, "the step");
  return same_type(op, operands.first(3));
}

void adamw_step(const Operator& op, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    const element::AdamStep<T> step = adam_settings(op).at<T>(operands[3]->number_at(0));
    const T* weight = operands[0]->values<T>().data();
    const T* mean = operands[1]->values<T>().data();
    const T* mean_square = operands[2]->values<T>().data();
    for (T& updated : result.values<T>()) updated = step(*weight++, *mean++, *mean_square++);
  });
}

}  // namespace

element::AdamSettings operators::adam_settings(const Operator& op) {
  return {real_attribute(op, "lr"), real_attribute(op, "weight_decay"), real_attribute(op, "beta1"),
          real_attribute(op, "beta2"), real_attribute(op, "eps")};
}

OperatorFamily update_operators() {
  return {{.name = "weighted_sum",
           .arity = {2, 2},
           .domain = Domain::reals,
           .attributes = {"alpha", "beta"},
           .type = weighted_sum_type,
           .kernel = weighted_sum,
           .layouts = linear_layouts},
          {.name = "adamw_step",
           .arity = {4, 4},
           .attributes = {"lr", "beta1", "beta2", "eps", "weight_decay"},
           .type = adamw_type,
           .kernel = adamw_step,
           .layouts = nonlinear_layouts}};
}

}  // namespace rehearse::detail
