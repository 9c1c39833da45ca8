// Operators that scale each row as a whole: the softmaxes along `axis`, and `layer_norm` and `rms_norm` over
// the axes from `axis` on. `rsqrt` serves those who write such an operator out.

#include "graph/element.h"
#include "graph/operators/geometry.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

std::size_t row_axis(const Operator& op, const Shape& shape) {
  return axis_within(shape, integer_attribute(op, "axis", -1));
}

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
    const element::SoftmaxRow<T> write_row{folded, takes_logarithm, operands[0]->values<T>().data(),
                                           result.values<T>().data()};
    for (std::int64_t row = 0; row < folded.rows(); ++row) write_row(row);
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

// The gradient's operands are the gradient of the result and the argument.
template <template <class> class Row>
void standardize(const Operator& op, Operands operands, Tensor& result) {
  const Folded folded = fold(result.shape(), row_axis(op, result.shape()), result.shape().size());
  with_real_type(result.dtype(), [&]<class T>(T) {
    const Row<T> write_row{folded.length, epsilon_of(op),
                           operands.size() == 2 ? operands[0]->values<T>().data() : nullptr,
                           operands.back()->values<T>().data(), result.values<T>().data()};
    for (std::int64_t row = 0; row < folded.outer; ++row) write_row(row);
  });
}

Signatures layer_norm_layouts(const TypedOperator& typed, std::int64_t) {
  return elementwise_splits(typed, row_axis(typed.op, typed.result.shape), typed.result.shape.size());
}

template <template <class> class Row>
void add_norm(OperatorFamily& family, const std::string& name) {
  family.push_back({.name = name,
                    .arity = {1, 1},
                    .domain = Domain::reals,
                    .attributes = {"axis", "eps"},
                    .type = normalized_type,
                    .kernel = standardize<Row>,
                    .gradient = by_gradient_operator,
                    .layouts = layer_norm_layouts});
  family.push_back({.name = name + "_gradient",
                    .arity = {2, 2},
                    .domain = Domain::reals,
                    .attributes = {"axis", "eps"},
                    .type = normalized_type,
                    .kernel = standardize<Row>,
                    .layouts = [](const TypedOperator& typed, std::int64_t parts) {
                      return layer_norm_layouts(typed, parts) + linear_in(typed, {0});
                    }});
}

void reciprocal_roots(const Operator&, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    std::ranges::transform(operands[0]->values<T>(), result.values<T>().begin(), element::Rsqrt{});
  });
}

NodeId rsqrt_gradient(const Backward& back) {
  return back.apply("mul",
                    {back.gradient, back.scaled(back.apply("pow", {back.result}, {{"right", 3}}), -0.5)});
}

}  // namespace

double operators::epsilon_of(const Operator& layer_norm) { return real_attribute(layer_norm, "eps", 1e-5); }

OperatorFamily normalization_operators() {
  OperatorFamily family{{.name = "softmax",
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
                        {.name = "rsqrt",
                         .arity = {1, 1},
                         .domain = Domain::reals,
                         .type = same_type,
                         .kernel = reciprocal_roots,
                         .gradient = rsqrt_gradient,
                         .layouts = nonlinear_layouts}};
  add_norm<element::LayerNormRow>(family, "layer_norm");
  add_norm<element::RmsNormRow>(family, "rms_norm");
  return family;
}

}  // namespace rehearse::detail
