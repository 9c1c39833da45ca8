// Operators that scale each row as a whole: the softmaxes along `axis`, and `layer_norm` over the axes from
// `axis` on.

#include "graph/element.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

std::size_t row_axis(const Operator& op, const Shape& shape) {
  return axis_within(shape, integer_attribute(op, "axis", -1));
}

double epsilon_of(const Operator& op) { return real_attribute(op, "eps", 1e-5); }

TensorType normalized_type(const Operator& op, OperandTypes operands) {
  row_axis(op, operands[0].shape);
  epsilon_of(op);
  return same_type(op, operands);
}

template <bool takes_logarithm>
void softmax(const Operator& op, Operands operands, Tensor& result) {
  const std::size_t axis = row_axis(op, result.shape());
  const Folded folded = fold(result.shape(), axis, axis + 1);
  with_real_type(result.dtype(), [&]<class T>(T) {
    const T* const x = operands[0]->values<T>().data();
    T* const y = result.values<T>().data();
    for (std::int64_t number = 0; number < folded.rows(); ++number) {
      const Spacing at = folded.row(number);
      const element::Softmax row(x, at, folded.length);
      for (std::int64_t i = 0; i < folded.length; ++i)
        y[at[i]] = static_cast<T>(takes_logarithm ? row.log(x[at[i]]) : row.share(x[at[i]]));
    }
  });
}

NodeId row_sums(const Backward& back, NodeId node) {
  return back.apply("sum", {node}, {{"axes", integer_attribute(back.op, "axis", -1)}, {"keepdims", 1}});
}

NodeId softmax_gradient(const Backward& back) {
  const NodeId weighted = back.apply("mul", {back.gradient, back.result});
  return back.apply("sub", {weighted, back.apply("mul", {back.result, row_sums(back, weighted)})});
}

NodeId log_softmax_gradient(const Backward& back) {
  const NodeId shares = back.apply("exp", {back.result});
  return back.apply("sub", {back.gradient, back.apply("mul", {shares, row_sums(back, back.gradient)})});
}

Signatures softmax_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t axis = row_axis(typed.op, typed.result.shape);
  return elementwise_splits(typed, axis, axis + 1);
}

Folded norm_rows(const Operator& op, const Shape& shape) {
  return fold(shape, row_axis(op, shape), shape.size());
}

void standardize(const Operator& op, Operands operands, Tensor& result) {
  const Folded folded = norm_rows(op, result.shape());
  const double epsilon = epsilon_of(op);
  with_real_type(result.dtype(), [&]<class T>(T) {
    const T* x = operands[0]->values<T>().data();
    T* y = result.values<T>().data();
    for (std::int64_t row = 0; row < folded.outer; ++row, x += folded.length) {
      const element::Standardizer standard(x, folded.length, epsilon);
      y = std::transform(x, x + folded.length, y, [&](T value) { return static_cast<T>(standard(value)); });
    }
  });
}

// The operands are the gradient of the result and the argument.
void layer_norm_gradient(const Operator& op, Operands operands, Tensor& result) {
  const Folded folded = norm_rows(op, result.shape());
  const double epsilon = epsilon_of(op);
  const auto length = static_cast<double>(folded.length);
  with_real_type(result.dtype(), [&]<class T>(T) {
    const T* g = operands[0]->values<T>().data();
    const T* x = operands[1]->values<T>().data();
    T* out = result.values<T>().data();
    for (std::int64_t row = 0; row < folded.outer; ++row, g += folded.length, x += folded.length) {
      const element::Standardizer standard(x, folded.length, epsilon);
      double mean = 0;
      double correlation = 0;
      for (std::int64_t i = 0; i < folded.length; ++i) {
        mean += g[i] / length;
        correlation += g[i] * standard(x[i]) / length;
      }
      for (std::int64_t i = 0; i < folded.length; ++i)
        *out++ = static_cast<T>(standard.scale * (g[i] - mean - standard(x[i]) * correlation));
    }
  });
}

Signatures layer_norm_layouts(const TypedOperator& typed, std::int64_t) {
  return elementwise_splits(typed, row_axis(typed.op, typed.result.shape), typed.result.shape.size());
}

}  // namespace

OperatorFamily normalization_operators() {
  return {{.name = "softmax",
           .arity = {1, 1},
           .domain = Domain::reals,
           .attributes = {"axis"},
           .type = normalized_type,
           .kernel = softmax<false>,
           .gradient = softmax_gradient,
           .layouts = softmax_layouts},
          {.name = "log_softmax",
           .arity = {1, 1},
           .domain = Domain::reals,
           .attributes = {"axis"},
           .type = normalized_type,
           .kernel = softmax<true>,
           .gradient = log_softmax_gradient,
           .layouts = softmax_layouts},
          {.name = "layer_norm",
           .arity = {1, 1},
           .domain = Domain::reals,
           .attributes = {"axis", "eps"},
           .type = normalized_type,
           .kernel = standardize,
           .gradient = by_gradient_operator,
           .layouts = layer_norm_layouts},
          {.name = "layer_norm_gradient",
           .arity = {2, 2},
           .domain = Domain::reals,
           .attributes = {"axis", "eps"},
           .type = normalized_type,
           .kernel = layer_norm_gradient,
           .layouts = [](const TypedOperator& typed, std::int64_t parts) {
             return layer_norm_layouts(typed, parts) + linear_in(typed, {0});
           }}};
}

}  // namespace rehearse::detail
