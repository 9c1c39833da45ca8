// Losses, which are means. A rank that holds only some of the terms is told the whole `count`.

#include <fmt/core.h>

#include <cmath>

#include "graph/element.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

// There is one term for each element of the targets, which are the second operand.
std::int64_t term_count(const Operator& op, const Shape& targets) {
  return integer_attribute(op, "count", element_count(targets));
}

void write_mean(const Operator& op, Operands operands, double sum, Tensor& result) {
  fill(result, sum / static_cast<double>(term_count(op, operands[1]->shape())));
}

NodeId times_mean_gradient(const Backward& back, NodeId slopes, double factor) {
  const auto count = static_cast<double>(term_count(back.op, back.shape(back.operands[1])));
  return back.apply("mul", {slopes, back.scaled(back.gradient, factor / std::max(count, 1.0))});
}

Operator local_loss(const TypedOperator& typed, std::span<const Box>, const Box&) {
  return with_attribute(typed.op, "count", term_count(typed.op, typed.operands[1].shape));
}

TensorType mse_type(const Operator& op, OperandTypes operands) {
  term_count(op, operands[1].shape);
  return {same_type(op, operands).dtype, {}};
}

void mse_loss(const Operator& op, Operands operands, Tensor& result) {
  double sum = 0;
  with_real_type(result.dtype(), [&]<class T>(T) {
    const T* target = operands[1]->values<T>().data();
    for (const T value : operands[0]->values<T>()) sum += element::Pow{}(double{value - *target++}, 2.0);
  });
  write_mean(op, operands, sum, result);
}

NodeId mse_gradient(const Backward& back) {
  return times_mean_gradient(back, back.apply("sub", back.operands), back.wanted == 0 ? 2 : -2);
}

Signatures mse_layouts(const TypedOperator& typed, std::int64_t) {
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.operands[0].shape.size(); ++axis)
    signatures.push_back({{split(axis), split(axis)}, addends});
  return signatures;
}

// As in PyTorch, the classes lie along axis 1 of the logits, and the labels have all their other axes.
constexpr std::size_t class_axis = 1;

TensorType slopes_type(const Operator&, OperandTypes operands) {
  const TensorType& logits = operands[0];
  if (!is_real(logits.dtype) || logits.shape.size() <= class_axis)
    throw InputError(
        fmt::format("the logits must be f32 or f64 with at least two axes, not {}", text_of(logits)));
  require_dtype(operands[1], DType::i64, "the labels");
  Shape expected = logits.shape;
  expected.erase(expected.begin() + class_axis);
  if (operands[1].shape != expected)
    throw InputError(
        fmt::format("logits of shape {} have their classes on axis 1, so the labels must have "
                    "shape {}, not {}",
                    text_of(logits.shape), text_of(expected), text_of(operands[1].shape)));
  return logits;
}

TensorType cross_entropy_type(const Operator& op, OperandTypes operands) {
  term_count(op, operands[1].shape);
  return {slopes_type(op, operands).dtype, {}};
}

// A label that names no class makes the loss NaN, and its row of the gradient too.
template <class T>
element::CrossEntropyRow<T> rows_of(Operands operands) {
  return {fold(operands[0]->shape(), class_axis, class_axis + 1), operands[0]->values<T>().data(),
          operands[1]->values<std::int64_t>().data()};
}

void cross_entropy(const Operator& op, Operands operands, Tensor& result) {
  double sum = 0;
  with_real_type(result.dtype(), [&]<class T>(T) {
    const element::CrossEntropyRow<T> rows = rows_of<T>(operands);
    for (std::int64_t row = 0; row < rows.folded.rows(); ++row) sum += rows.loss(row);
  });
  write_mean(op, operands, sum, result);
}

// The gradient of each row's own loss.
void cross_entropy_slopes(const Operator&, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    const element::CrossEntropyRow<T> rows = rows_of<T>(operands);
    for (std::int64_t row = 0; row < rows.folded.rows(); ++row)
      rows.write_slopes(row, result.values<T>().data());
  });
}

NodeId cross_entropy_gradient(const Backward& back) {
  return times_mean_gradient(back, back.apply("cross_entropy_slopes", back.operands), 1);
}

Signatures cross_entropy_layouts(const TypedOperator& typed, std::int64_t) {
  Signatures signatures;
  for (std::size_t label_axis = 0; label_axis < typed.operands[1].shape.size(); ++label_axis) {
    const AxisLayout logits = split(label_axis < class_axis ? label_axis : label_axis + 1);
    signatures.push_back({{logits, split(label_axis)}, typed.result.shape.empty() ? addends : logits});
  }
  return signatures;
}

}  // namespace

OperatorFamily loss_operators() {
  return {{.name = "mse_loss",
           .arity = {2, 2},
           .domain = Domain::reals,
           .attributes = {"count"},
           .type = mse_type,
           .kernel = mse_loss,
           .gradient = mse_gradient,
           .layouts = mse_layouts,
           .local_form = local_loss},
          {.name = "cross_entropy",
           .arity = {2, 2},
           .attributes = {"count"},
           .type = cross_entropy_type,
           .kernel = cross_entropy,
           .gradient = cross_entropy_gradient,
           .layouts = cross_entropy_layouts,
           .local_form = local_loss,
           .indexing = {{.indices = 1, .indexed = 0, .axis = class_axis}}},
          {.name = "cross_entropy_slopes",
           .arity = {2, 2},
           .type = slopes_type,
           .kernel = cross_entropy_slopes,
           .layouts = cross_entropy_layouts}};
}

}  // namespace rehearse::detail
