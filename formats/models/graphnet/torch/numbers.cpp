// Sizes, and the other Python numbers that a model computes. Each is a tensor without axes here, and a real
// one is f64.
#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

NodeId whole_number(const Arguments& call, std::int64_t value) {
  return call.context.constant(tensor_of({}, Shape{value}));
}

NodeId torch_size(const Arguments& call) {
  const Shape shape = call.shape();
  return call.has("dim") ? whole_number(call, shape[call.axis("dim")])
                         : call.context.constant(tensor_of({std::ssize(shape)}, shape));
}

NodeId number_in(const Arguments& call, const Term& term) {
  const NodeId x = call.tensor_in(term, DType::f64);
  if (element_count(call.context.shape(x)) != 1)
    throw InputError(fmt::format("a tensor of shape {} is not one number", text_of(call.context.shape(x))));
  const NodeId scalar = call.context.reshape(x, {});
  return is_real(call.context.dtype(x)) ? call.context.cast(scalar, DType::f64) : scalar;
}

NodeId number_as(const Arguments& call, DType dtype) {
  return call.context.cast(number_in(call, call["input"]), dtype);
}

NodeId sum_of_numbers(const Arguments& call) {
  NodeId sum = whole_number(call, 0);
  for (const Term& term : call["args"].items) sum = call.context.apply("add", {sum, number_in(call, term)});
  return sum;
}

NodeId chosen_number(const Arguments& call, const char* relation) {
  const NodeId a = number_in(call, call["a"]);
  const NodeId b = number_in(call, call["b"]);
  return call.context.apply("where", {call.context.apply(relation, {b, a}), b, a});
}

NodeId rounded_number(const Arguments& call, std::int64_t direction) {
  model::NodeContext& context = call.context;
  const NodeId down =
      context.apply("floor", {context.apply("mul", {number_as(call, DType::f64), -direction})});
  return context.cast(context.apply("mul", {down, -direction}), DType::i64);
}

}  // namespace

TorchFunctions torch_numbers() {
  using Call = const Arguments&;
  const TorchFunction item{"input", [](Call call) { return number_in(call, call["input"]); }};
  const TorchFunction axes{"input", [](Call call) { return whole_number(call, std::ssize(call.shape())); }};
  return {{"size", {"input dim", torch_size}},
          {"shape", {"input", torch_size}},
          {"ops.aten.sym_size.int", {"input dim", torch_size}},
          {"dim", axes},
          {"ndim", axes},
          {"numel", {"input", [](Call call) { return whole_number(call, element_count(call.shape())); }}},
          {"len", {"input", [](Call call) { return whole_number(call, call.shape()[call.axis("dim", 0)]); }}},
          {"item", item},
          {"ops.aten._local_scalar_dense", item},
          {"sym_int", {"input", [](Call call) { return number_as(call, DType::i64); }}},
          {"sym_float", {"input", [](Call call) { return number_as(call, DType::f64); }}},
          {"sym_sum", {"*args", sum_of_numbers}},
          {"sym_max", {"a b", [](Call call) { return chosen_number(call, "gt"); }}},
          {"sym_min", {"a b", [](Call call) { return chosen_number(call, "lt"); }}},
          {"math.floor", {"input", [](Call call) { return rounded_number(call, -1); }}},
          {"math.ceil", {"input", [](Call call) { return rounded_number(call, 1); }}},
          {"math.sqrt",
           {"input", [](Call call) { return call.context.apply("sqrt", {number_as(call, DType::f64)}); }}}};
}

}  // namespace rehearse::detail::graphnet
