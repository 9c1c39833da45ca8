// Losses, which are means. A rank that holds only some of the terms is told the whole `count`. A row whose
// label is the `ignore_index` is a term of 0.

#include "graph/operators/loss.h"

#include <fmt/core.h>

#include <cmath>

#include "graph/element.h"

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

TensorType slopes_type(const Operator& op, OperandTypes operands) {
  check_logits_and_labels(operands[0], operands[1]);
  ignored_label_of(op);
  return operands[0];
}

TensorType cross_entropy_type(const Operator& op, OperandTypes operands) {
  term_count(op, operands[1].shape);
  return {slopes_type(op, operands).dtype, {}};
}

// A label that names no class makes the loss NaN, and its row of the gradient too.
template <class T>
element::CrossEntropyRow<T> rows_of(const Operator& op, Operands operands) {
  return {fold(operands[0]->shape(), class_axis, class_axis + 1), operands[0]->values<T>().data(),
          operands[1]->values<std::int64_t>().data(), ignored_label_of(op)};
}

void cross_entropy(const Operator& op, Operands operands, Tensor& result) {
  double sum = 0;
  with_real_type(result.dtype(), [&]<class T>(T) {
    const element::CrossEntropyRow<T> rows = rows_of<T>(op, operands);
    for (std::int64_t row = 0; row < rows.folded.rows(); ++row) sum += rows.loss(row);
  });
  write_mean(op, operands, sum, result);
}

// The gradient of each row's own loss.
void cross_entropy_slopes(const Operator& op, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    const element::CrossEntropyRow<T> rows = rows_of<T>(op, operands);
    for (std::int64_t row = 0; row < rows.folded.rows(); ++row)
      rows.write_slopes(row, result.values<T>().data());
  });
}

NodeId cross_entropy_gradient(const Backward& back) {
  Attributes attributes = back.op.attributes;
  attributes.erase("count");
  return times_mean_gradient(back, back.apply("cross_entropy_slopes", back.operands, attributes), 1);
}

Signatures cross_entropy_layouts(const TypedOperator& typed, std::int64_t) {
  Signatures signatures = row_splits(typed.operands[1].shape);
  for (AxisSignature& signature : signatures)
    if (typed.result.shape.empty()) signature.result = addends;
  return signatures;
}

}  // namespace

void operators::check_logits_and_labels(const TensorType& logits, const TensorType& labels) {
  if (!is_real(logits.dtype) || logits.shape.size() <= class_axis)
    throw InputError(
        fmt::format("the logits must be real numbers with at least two axes, not {}", text_of(logits)));
  require_dtype(labels, DType::i64, "the labels");
  Shape expected = logits.shape;
  expected.erase(expected.begin() + class_axis);
  if (labels.shape != expected)
    throw InputError(
        fmt::format("logits of shape {} have their classes on axis 1, so the labels must have "
                    "shape {}, not {}",
                    text_of(logits.shape), text_of(expected), text_of(labels.shape)));
}

element::IgnoredLabel operators::ignored_label_of(const Operator& op) {
  return {op.attributes.contains("ignore_index"), integer_attribute(op, "ignore_index", 0)};
}

Signatures operators::row_splits(const Shape& labels) {
  Signatures signatures;
  for (std::size_t axis = 0; axis < labels.size(); ++axis) {
    const AxisLayout logits = split(axis < class_axis ? axis : axis + 1);
    signatures.push_back({{logits, split(axis)}, logits});
  }
  return signatures;
}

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
           .attributes = {"count", "ignore_index"},
           .type = cross_entropy_type,
           .kernel = cross_entropy,
           .gradient = cross_entropy_gradient,
           .layouts = cross_entropy_layouts,
           .local_form = local_loss,
           .indexing = {{.indices = 1, .indexed = 0, .axis = class_axis}}},
          {.name = "cross_entropy_slopes",
           .arity = {2, 2},
           .attributes = {"ignore_index"},
           .type = slopes_type,
           .kernel = cross_entropy_slopes,
           .layouts = cross_entropy_layouts}};
}

}  // namespace rehearse::detail
