// PyTorch's functions of single elements, its products and its reductions.
#include "formats/models/graphnet/arguments.h"

namespace rehearse::detail::graphnet {
namespace {

// Sizes are numbers too, so both operands may be.
NodeId torch_binary(const Arguments& call, const std::string& op) {
  Arguments::require(call.real("alpha", 1) == 1, "alpha");
  const NodeOrNumber left = call["other"].is_value() ? call.operand("input") : call.input();
  return call.context.apply(op, {left, call.operand("other")});
}

// On booleans alone, where a product is `and` and a sum is `or`.
NodeId torch_logical(const Arguments& call, const std::string& op) {
  const NodeId result = torch_binary(call, op);
  if (call.context.dtype(result) != DType::boolean) throw InputError("it is supported only on booleans");
  return result;
}

NodeId torch_floor_divide(const Arguments& call) {
  model::NodeContext& context = call.context;
  const DType dtype = context.dtype(torch_binary(call, "mul"));
  const NodeId quotient =
      context.apply("div", {context.cast(call.input(), DType::f64), call.operand("other")});
  return context.cast(context.apply("floor", {quotient}), dtype);
}

NodeId clamped(const Arguments& call, std::optional<NodeOrNumber> least, std::optional<NodeOrNumber> most) {
  model::NodeContext& context = call.context;
  NodeId x = call.input();
  if (least) x = context.apply("where", {context.apply("lt", {x, *least}), *least, x});
  return most ? context.apply("where", {context.apply("gt", {x, *most}), *most, x}) : x;
}

NodeId torch_clamp(const Arguments& call) {
  const auto bound = [&](std::string_view name) {
    return call.has(name) ? std::optional(call.operand(name)) : std::nullopt;
  };
  return clamped(call, bound("min"), bound("max"));
}

NodeId in_dtype(const Arguments& call) {
  return call.context.cast(call.input(), call.dtype().value_or(call.context.dtype(call.input())));
}

NodeId torch_reduction(const Arguments& call, const std::string& op) {
  Attributes attributes{{"keepdims", call.integer("keepdim", 0)}};
  if (const Shape axes = call.has("dim") ? call.integers("dim") : Shape{}; !axes.empty())
    attributes["axes"] = axes;
  return call.context.apply(op, {in_dtype(call)}, attributes);
}

// The third argument is `_stacklevel` in `torch.nn.functional`, and the dtype elsewhere.
NodeId torch_softmax(const Arguments& call, const std::string& op) {
  const Term& third = call["_stacklevel"];
  const std::optional<DType> dtype = dtype_for(third.text);
  Arguments::require(dtype || third.is_none() || third.is_whole(), "dtype");
  return call.context.apply(op, {dtype ? call.context.cast(call.input(), *dtype) : in_dtype(call)},
                            {{"axis", call.integer("dim")}});
}

// Its arguments are a device, a dtype or a tensor to take both from, in any order.
NodeId torch_to(const Arguments& call) {
  for (const std::string_view name : {"first", "dtype"}) {
    const Term& term = call[name];
    if (term.is_value()) return call.context.cast(call.input(), call.context.dtype(call.tensor(name)));
    if (!term.text.starts_with("torch.")) continue;
    const std::optional<DType> dtype = dtype_for(term.text);
    Arguments::require(dtype.has_value(), "dtype");
    if (dtype) return call.context.cast(call.input(), *dtype);
  }
  return call.input();
}

TorchFunctions composed_torch_arithmetic() {
  using Call = const Arguments&;
  return {{"floordiv", {"input other", torch_floor_divide}},
          {"and", {"input other", [](Call call) { return torch_logical(call, "mul"); }}},
          {"or", {"input other", [](Call call) { return torch_logical(call, "add"); }}},
          {"rsqrt",
           {"input",
            [](Call call) {
              return call.context.apply("pow", {call.input(), -0.5});
            }}},
          {"clamp", {"input min max", torch_clamp}},
          {"relu6", {"input", [](Call call) { return clamped(call, 0.0, 6.0); }}},
          {"hardtanh",
           {"input min_val max_val",
            [](Call call) { return clamped(call, call.real("min_val", -1), call.real("max_val", 1)); }}},
          {"hardswish", {"input", [](Call call) { return call.onnx("HardSwish", {"input"}); }}},
          {"hardsigmoid",
           {"input",
            [](Call call) {
              return call.onnx("HardSigmoid", {"input"}, {{"alpha", 1.0 / 6}});
            }}},
          {"mish", {"input", [](Call call) { return call.onnx("Mish", {"input"}); }}},
          {"elu",
           {"input alpha",
            [](Call call) {
              return call.onnx("Elu", {"input"}, {{"alpha", call.real("alpha", 1)}});
            }}},
          {"leaky_relu",
           {"input negative_slope",
            [](Call call) {
              return call.onnx("LeakyRelu", {"input"}, {{"alpha", call.real("negative_slope", 0.01)}});
            }}},
          {"gelu",
           {"input approximate",
            [](Call call) {
              return call.onnx(
                  "Gelu", {"input"},
                  {{"approximate", call.has("approximate") ? call["approximate"].text : "none"}});
            }}},
          {"where",
           {"condition input other",
            [](Call call) {
              return call.context.apply(
                  "where", {call.tensor("condition"), call.operand("input"), call.operand("other")});
            }}},
          {"masked_fill",
           {"input mask value",
            [](Call call) {
              const NodeId filled =
                  call.context.apply("where", {call.tensor("mask"), call.operand("value"), call.input()});
              return call.context.cast(filled, call.context.dtype(call.input()));
            }}},
          {"addmm",
           {"input mat1 mat2",
            [](Call call) {
              return call.context.apply(
                  "add",
                  {call.context.apply("matmul", {call.tensor("mat1"), call.tensor("mat2")}), call.input()});
            }}},
          {"to", {"input first|device dtype non_blocking copy", torch_to}},
          {"type_as", {"input first|other", torch_to}},
          {"float", {"input", [](Call call) { return call.context.cast(call.input(), DType::f32); }}},
          {"long", {"input", [](Call call) { return call.context.cast(call.input(), DType::i64); }}},
          {"bool", {"input", [](Call call) { return call.context.cast(call.input(), DType::boolean); }}}};
}

}  // namespace

TorchFunctions torch_arithmetic() {
  TorchFunctions family = composed_torch_arithmetic();
  const auto add = [&](std::initializer_list<const char*> names, std::string_view parameters,
                       NodeId (*translate)(const Arguments&, const std::string&)) {
    for (const char* name : names)
      family[name] = {parameters, [=](const Arguments& call) { return translate(call, name); }};
  };
  add({"neg", "abs", "relu", "exp", "log", "sqrt", "tanh", "sigmoid", "silu", "erf", "sin", "cos", "floor"},
      "input",
      [](const Arguments& call, const std::string& op) { return call.context.apply(op, {call.input()}); });
  add({"add", "sub", "mul", "div", "pow", "eq", "ne", "lt", "le", "gt", "ge", "matmul"},
      "input other|exponent alpha", torch_binary);
  add({"sum", "mean"}, "input dim|axis keepdim|keepdims dtype", torch_reduction);
  add({"softmax", "log_softmax"}, "input dim _stacklevel dtype", torch_softmax);
  add({"contiguous", "clone", "detach", "positive"}, "input",
      [](const Arguments& call, const std::string&) { return call.input(); });
  family["bmm"] = family["mm"] = family["matmul"];
  family["Tensor.where"] = {"input condition other", family["where"].translate};
  family["truediv"] = family["div"];
  return family;
}

}  // namespace rehearse::detail::graphnet
