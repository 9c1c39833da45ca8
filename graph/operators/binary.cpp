// Arithmetic and comparisons of two operands that broadcast. The attribute `left` or `right` puts a number in
// the place of that operand.

#include <functional>

#include "graph/element.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

constexpr std::array<const char*, 2> side_names{"left", "right"};

bool has_number(const Operator& op, std::size_t side) { return op.attributes.contains(side_names[side]); }

template <class T>
T number_of(const Operator& op, std::size_t side) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(real_attribute(op, side_names[side]));
  } else {
    return static_cast<T>(integer_attribute(op, side_names[side]));
  }
}

TensorType binary_type(const Operator& op, OperandTypes operands) {
  if (operands.size() + op.attributes.size() != 2)
    throw InputError("it takes two tensors, or one tensor and a number");
  if (operands.size() == 2) return {operands[0].dtype, broadcast_shape(operands[0].shape, operands[1].shape)};
  with_element_type(operands[0].dtype, [&]<class T>(T) { number_of<T>(op, has_number(op, 0) ? 0 : 1); });
  return operands[0];
}

template <class T, class Function>
void combine(const Operator& op, Operands operands, Tensor& result, Function function) {
  auto* out = result.values<decltype(function(T{}, T{}))>().data();
  const std::span<const T> a = operands.front()->values<T>();
  const std::span<const T> b = operands.back()->values<T>();
  if (operands.size() == 1 && has_number(op, 0)) {
    std::ranges::transform(b, out, [=, left = number_of<T>(op, 0)](T x) { return function(left, x); });
  } else if (operands.size() == 1) {
    std::ranges::transform(a, out, [=, right = number_of<T>(op, 1)](T x) { return function(x, right); });
  } else if (operands[0]->shape() == operands[1]->shape()) {
    std::transform(a.begin(), a.end(), b.begin(), out, function);
  } else {
    const std::size_t axes = result.shape().size();
    const std::array views{broadcast_view(operands[0]->shape(), axes),
                           broadcast_view(operands[1]->shape(), axes)};
    for_each_stretch(result.shape(), views, [&](std::int64_t length, const std::array<Spacing, 2> at) {
      for (std::int64_t i = 0; i < length; ++i) *out++ = function(a[at[0][i]], b[at[1][i]]);
    });
  }
}

template <class Function, Domain domain>
OperatorDefinition binary(const char* name, NodeId (*gradient)(const Backward&),
                          Signatures (*layouts)(const TypedOperator&, std::int64_t)) {
  return {.name = name,
          .arity = {1, 2},
          .domain = domain,
          .attributes = {side_names[0], side_names[1]},
          .type = binary_type,
          .kernel =
              [](const Operator& op, Operands operands, Tensor& result) {
                with_type_in<domain>(operands[0]->dtype(),
                                     [&]<class T>(T) { combine<T>(op, operands, result, Function{}); });
              },
          .gradient = gradient,
          .layouts = layouts};
}

template <class Function>
OperatorDefinition comparison(const char* name) {
  OperatorDefinition definition = binary<Function, Domain::any>(name, nullptr, nonlinear_layouts);
  definition.type = [](const Operator& op, OperandTypes operands) {
    return TensorType{DType::boolean, binary_type(op, operands).shape};
  };
  return definition;
}

// A number would be added once for each addend.
Signatures sum_layouts(const TypedOperator& typed, std::int64_t parts) {
  return typed.operands.size() == 2 ? linear_layouts(typed, parts) : elementwise_splits(typed);
}

// Addends of either sign, or zero, would turn an infinite result into NaN.
Signatures product_layouts(const TypedOperator& typed, std::int64_t parts) {
  if (typed.operands.size() == 2)
    return elementwise_splits(typed) + linear_in(typed, {0}) + linear_in(typed, {1});
  const bool is_finite = std::isfinite(number_of<double>(typed.op, has_number(typed.op, 0) ? 0 : 1));
  return is_finite ? linear_layouts(typed, parts) : elementwise_splits(typed);
}

Signatures quotient_layouts(const TypedOperator& typed, std::int64_t) {
  if (has_number(typed.op, 0) || real_attribute(typed.op, "right", 1) == 0) return elementwise_splits(typed);
  return elementwise_splits(typed) + linear_in(typed, {0});
}

bool wants_left(const Backward& back) { return back.wanted == 0 && !has_number(back.op, 0); }

// `node` combined with one side of the forward operator, be that a tensor or a number.
NodeId with_side(const Backward& back, const char* name, NodeId node, std::size_t side) {
  if (has_number(back.op, side))
    return back.apply(name, {node}, {{"right", number_of<double>(back.op, side)}});
  return back.apply(name, {node, side == 0 ? back.operands.front() : back.operands.back()});
}

NodeId add_gradient(const Backward& back) { return back.unbroadcast(back.gradient); }

NodeId sub_gradient(const Backward& back) {
  return wants_left(back) ? add_gradient(back) : back.apply("neg", {add_gradient(back)});
}

NodeId mul_gradient(const Backward& back) {
  return back.unbroadcast(with_side(back, "mul", back.gradient, wants_left(back) ? 1 : 0));
}

NodeId div_gradient(const Backward& back) {
  const NodeId divided = with_side(back, "div", back.gradient, 1);
  if (wants_left(back)) return back.unbroadcast(divided);
  return back.apply("neg", {back.unbroadcast(back.apply("mul", {divided, back.result}))});
}

NodeId trunc_div_gradient(const Backward& back) {
  return back.apply("full_like", {back.operand()}, {{"value", 0}});
}

NodeId fmod_gradient(const Backward& back) {
  if (wants_left(back)) return back.unbroadcast(back.gradient);
  const NodeId quotient =
      back.apply("trunc_div", {back.operands.begin(), back.operands.end()}, back.op.attributes);
  return back.apply("neg", {back.unbroadcast(back.apply("mul", {back.gradient, quotient}))});
}

// A base of 0 counts as 1 in the logarithm, and an exponent of 0 is not lowered: both slopes are 0 there.
NodeId pow_slope(const Backward& back) {
  const NodeId base = back.operands.front();
  const NodeId exponent = back.operands.back();
  const auto test = [&](const char* name, NodeId node) {
    return back.like_operand(back.apply(name, {node}, {{"right", 0}}));
  };
  if (has_number(back.op, 0)) {
    const auto number = number_of<double>(back.op, 0);
    return back.scaled(back.result, number == 0 ? 0 : std::log(number));
  }
  if (has_number(back.op, 1)) {
    const auto number = number_of<double>(back.op, 1);
    return back.scaled(back.apply("pow", {base}, {{"right", number == 0 ? 0 : number - 1}}), number);
  }
  if (back.wanted == 1)
    return back.apply("mul", {back.result, back.apply("log", {back.apply("add", {base, test("eq", base)})})});
  const NodeId lowered = back.apply("sub", {exponent, test("ne", exponent)});
  return back.apply("mul", {exponent, back.apply("pow", {base, lowered})});
}

NodeId pow_gradient(const Backward& back) {
  return back.unbroadcast(back.apply("mul", {back.gradient, pow_slope(back)}));
}

}  // namespace

OperatorFamily binary_operators() {
  return {binary<element::Add, Domain::any>("add", add_gradient, sum_layouts),
          binary<element::Sub, Domain::numbers>("sub", sub_gradient, sum_layouts),
          binary<element::Mul, Domain::any>("mul", mul_gradient, product_layouts),
          binary<element::Div, Domain::reals>("div", div_gradient, quotient_layouts),
          binary<element::TruncDiv, Domain::numbers>("trunc_div", trunc_div_gradient, nonlinear_layouts),
          binary<element::Fmod, Domain::numbers>("fmod", fmod_gradient, nonlinear_layouts),
          binary<element::Pow, Domain::numbers>("pow", pow_gradient, nonlinear_layouts),
          comparison<std::equal_to<>>("eq"),
          comparison<std::not_equal_to<>>("ne"),
          comparison<std::less<>>("lt"),
          comparison<std::less_equal<>>("le"),
          comparison<std::greater<>>("gt"),
          comparison<std::greater_equal<>>("ge")};
}

}  // namespace rehearse::detail
