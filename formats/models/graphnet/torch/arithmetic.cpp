// PyTorch's arithmetic, logic and conversions of single elements, and its products.
#include "formats/models/graphnet/torch/tools.h"
#include "formats/models/operators/einsum.h"

namespace rehearse::detail::graphnet {
namespace {

// Sizes are numbers too, so both operands may be.
std::vector<NodeOrNumber> operands_as(const Arguments& call, DType dtype) {
  return {call["other"].is_value() ? call.operand("input", dtype) : call.tensor("input", dtype),
          call.operand("other", dtype)};
}

std::vector<NodeOrNumber> operands_of(const Arguments& call) {
  return operands_as(call, call.promoted({"input", "other"}));
}

NodeId times_argument(const Arguments& call, NodeId x, std::string_view factor) {
  if (call.real(factor, 1) == 1) return x;
  return call.context.apply("mul", {x, call.operand(factor, call.context.dtype(x))});
}

NodeId torch_binary(const Arguments& call, const std::string& op) {
  const DType dtype = call.promoted({"input", "other"});
  std::vector<NodeOrNumber> operands = operands_as(call, dtype);
  if (call.has("alpha")) operands[1] = times_argument(call, call.tensor("other", dtype), "alpha");
  return call.context.apply(op, operands);
}

// For booleans a product is `and` and a sum is `or`.
NodeId torch_logical(const Arguments& call, const std::string& op) {
  return call.context.apply(op, operands_as(call, DType::boolean));
}

NodeId torch_bitwise(const Arguments& call, const std::string& op) {
  if (call.promoted({"input", "other"}) != DType::boolean)
    throw InputError("it is supported only on booleans");
  return torch_logical(call, op);
}

NodeId torch_not(const Arguments& call) { return call.context.apply("eq", {call.input(), false}); }

NodeId torch_invert(const Arguments& call) {
  return call.context.dtype(call.input()) == DType::boolean ? torch_not(call)
                                                            : call.context.apply("sub", {-1, call.input()});
}

// It has the divisor's sign.
NodeId torch_remainder(const Arguments& call) {
  model::NodeContext& context = call.context;
  const NodeId divisor = call.tensor("other", call.promoted({"input", "other"}));
  const NodeId rest = context.apply("fmod", operands_of(call));
  const NodeId signs_differ =
      context.apply("ne", {context.apply("lt", {rest, 0}), context.apply("lt", {divisor, 0})});
  return context.apply("where", {context.apply("mul", {signs_differ, context.apply("ne", {rest, 0})}),
                                 context.apply("add", {rest, divisor}), rest});
}

// Without its remainder, the dividend gives a quotient that only rounding keeps from being whole.
NodeId torch_floor_divide(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::vector<NodeOrNumber> operands = operands_of(call);
  const NodeId multiple = context.apply("sub", {operands[0], torch_remainder(call)});
  if (!is_real(context.dtype(multiple))) return context.apply("trunc_div", {multiple, operands[1]});
  return context.apply("floor", {context.apply("add", {context.apply("div", {multiple, operands[1]}), 0.5})});
}

NodeId torch_divide(const Arguments& call) {
  const std::string rounding = call.word("rounding_mode", "");
  if (rounding == "floor") return torch_floor_divide(call);
  if (rounding == "trunc") return call.context.apply("trunc_div", operands_of(call));
  call.require(rounding.empty(), "rounding_mode");
  return call.context.apply("div", call.gives_number() ? operands_as(call, DType::f64) : operands_of(call));
}

NodeId torch_where(const Arguments& call) {
  const DType dtype = call.promoted({"input", "other"});
  return call.context.apply(
      "where", {call.tensor("condition"), call.operand("input", dtype), call.operand("other", dtype)});
}

NodeId torch_masked_fill(const Arguments& call) {
  return call.context.apply(
      "where", {call.tensor("mask"), call.tensor("value", call.context.dtype(call.input())), call.input()});
}

// Integers are whole already.
NodeId torch_rounding(const Arguments& call, const std::string& op) {
  return is_real(call.context.dtype(call.input())) ? call.onnx(op, {"input"}) : call.input();
}

// Its arguments are a device, a dtype or a tensor to take both from, in any order.
NodeId torch_to(const Arguments& call) {
  for (const std::string_view name : {"first", "dtype"}) {
    const Term& term = call[name];
    if (term.is_value()) return call.context.cast(call.input(), call.context.dtype(call.tensor(name)));
    if (!term.text.starts_with("torch.")) continue;
    const std::optional<DType> dtype = dtype_for(term.text);
    if (!dtype) throw InputError(fmt::format("the dtype `{}` is not supported", term.text));
    return call.context.cast(call.input(), *dtype);
  }
  return call.input();
}

// As in BLAS, a `beta` of 0 leaves the addend unread.
NodeId torch_add_product(const Arguments& call, const std::string& op) {
  const NodeId product =
      times_argument(call, call.context.apply(op, {call.tensor("a"), call.tensor("b")}), "alpha");
  if (call.real("beta", 1) == 0) return product;
  return call.context.apply("add", {product, times_argument(call, call.input(), "beta")});
}

NodeId torch_outer(const Arguments& call) {
  call.require(call.shape().size() == 1, "input");
  return call.context.apply("mul", {with_new_axis(call.context, call.input(), 1), call.tensor("vec2")});
}

TorchFunctions functions_of_elements() {
  using Call = const Arguments&;
  TorchFunctions family{
      {"div", {"input other rounding_mode", torch_divide}},
      {"floordiv", {"input other", torch_floor_divide}},
      {"mod", {"input other", torch_remainder}},
      {"not", {"input", torch_not}},
      {"invert", {"input", torch_invert}},
      {"square",
       {"input",
        [](Call call) {
          return call.context.apply("mul", {call.input(), call.input()});
        }}},
      {"log1p",
       {"input",
        [](Call call) {
          model::NodeContext& context = call.context;
          const NodeId exact =
              context.apply("log", {context.apply("add", {call.tensor("input", DType::f64), 1})});
          return context.cast(exact, context.dtype(call.input()) == DType::f64 ? DType::f64 : DType::f32);
        }}},
      {"where", {"condition input other", torch_where}},
      {"Tensor.where", {"input condition other", torch_where}},
      {"masked_fill", {"input mask value", torch_masked_fill}},
      {"to", {"input first|device dtype non_blocking copy", torch_to}},
      {"type", {"input dtype non_blocking", torch_to}},
      {"type_as", {"input first|other", torch_to}}};
  using Pairs = std::initializer_list<std::pair<const char*, const char*>>;
  const auto add = [&](Pairs names, std::string_view parameters,
                       NodeId (*translate)(Call, const std::string&)) {
    for (const auto& name : names)
      family[name.first] = {parameters, [=](Call call) { return translate(call, name.second); }};
  };
  for (const char* name :
       {"neg", "abs", "relu", "exp", "log", "sqrt", "rsqrt", "tanh", "sigmoid", "silu", "erf", "sin", "cos"})
    add({{name, name}}, "input",
        [](Call call, const std::string& op) { return call.context.apply(op, {call.input()}); });
  for (const char* name : {"mul", "pow", "fmod", "eq", "ne", "lt", "le", "gt", "ge"})
    add({{name, name}}, "input other|exponent", torch_binary);
  add({{"add", "add"}, {"sub", "sub"}}, "input other alpha", torch_binary);
  add({{"and", "mul"}, {"or", "add"}, {"xor", "ne"}}, "input other", torch_bitwise);
  add({{"logical_and", "mul"}, {"logical_or", "add"}, {"logical_xor", "ne"}}, "input other", torch_logical);
  add({{"floor", "Floor"}, {"ceil", "Ceil"}}, "input", torch_rounding);
  add({{"sign", "Sign"}, {"reciprocal", "Reciprocal"}, {"isnan", "IsNaN"}, {"isinf", "IsInf"}}, "input",
      [](Call call, const std::string& op) { return call.onnx(op, {"input"}); });
  add({{"addcmul", "mul"}, {"addcdiv", "div"}}, "input a|tensor1 b|tensor2 alpha|value", torch_add_product);
  for (const char* name : {"float", "double", "half", "bfloat16", "int", "long", "bool"}) {
    family[name] = {"input", [dtype = dtype_for(std::string("torch.") + name).value()](Call call) {
                      return call.context.cast(call.input(), dtype);
                    }};
  }
  // `x.dtype` is `x`, whose dtype its reader takes.
  for (const char* name : {"contiguous", "clone", "detach", "positive", "data", "cpu", "cuda", "dtype"})
    family[name] = {"input", &Arguments::input};
  for (const auto& name : Pairs{{"truediv", "div"},
                                {"true_divide", "div"},
                                {"divide", "div"},
                                {"multiply", "mul"},
                                {"subtract", "sub"},
                                {"floor_divide", "floordiv"},
                                {"remainder", "mod"},
                                {"logical_not", "not"},
                                {"bitwise_not", "invert"},
                                {"bitwise_and", "and"},
                                {"bitwise_or", "or"}})
    family[name.first] = family[name.second];
  return family;
}

}  // namespace

TorchFunctions torch_arithmetic() {
  using Call = const Arguments&;
  TorchFunctions family = functions_of_elements();
  for (auto& named : family) named.second.is_elementwise = true;
  for (const char* name : {"matmul", "mm", "bmm"})
    family[name] = {"input other|mat2", [](Call call) {
                      return call.context.apply("matmul", {call.input(), call.tensor("other")});
                    }};
  for (const char* name : {"addmm", "baddbmm"})
    family[name] = {"input a|mat1|batch1 b|mat2|batch2 beta alpha",
                    [](Call call) { return torch_add_product(call, "matmul"); }};
  family["outer"] = {"input vec2", torch_outer};
  family["einsum"] = {"equation *operands", [](Call call) {
                        return model::einsum(call.context, call.word("equation", ""),
                                             call.tensors("operands"));
                      }};
  return family;
}

}  // namespace rehearse::detail::graphnet
