// PyTorch's activations that are made of several operators.
#include "formats/models/graphnet/torch/tools.h"
#include "graph/convolution.h"

namespace rehearse::detail::graphnet {
namespace {

NodeId clamped(const Arguments& call, NodeId x, std::optional<NodeOrNumber> least,
               std::optional<NodeOrNumber> most) {
  model::NodeContext& context = call.context;
  if (least) x = context.apply("where", {context.apply("lt", {x, *least}), *least, x});
  return most ? context.apply("where", {context.apply("gt", {x, *most}), *most, x}) : x;
}

NodeId torch_clamp(const Arguments& call) {
  const DType dtype = call.promoted({"input", "min", "max"});
  const auto bound = [&](std::string_view name) {
    return call.has(name) ? std::optional(call.operand(name, dtype)) : std::nullopt;
  };
  return clamped(call, call.tensor("input", dtype), bound("min"), bound("max"));
}

// The third argument is `_stacklevel` in `torch.nn.functional`, and the dtype elsewhere.
NodeId torch_softmax(const Arguments& call, const std::string& op) {
  const Term& third = call["_stacklevel"];
  const std::optional<DType> dtype = dtype_for(third.text);
  call.require(dtype || third.is_none() || third.is_whole(), "dtype");
  return call.context.apply(op, {dtype ? call.context.cast(call.input(), *dtype) : in_dtype(call)},
                            {{"axis", call.integer("dim")}});
}

NodeId torch_softplus(const Arguments& call) {
  model::NodeContext& context = call.context;
  const double beta = call.real("beta", 1);
  // In f64, adding 1 loses little of a small power.
  const NodeId scaled = context.apply("mul", {call.tensor("input", DType::f64), beta});
  const NodeId smooth = context.apply("log", {context.apply("add", {context.apply("exp", {scaled}), 1})});
  return context.apply("where",
                       {context.apply("gt", {scaled, call.real("threshold", 20)}), call.input(),
                        context.cast(context.apply("div", {smooth, beta}), context.dtype(call.input()))});
}

NodeId torch_glu(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::size_t axis = call.axis("dim", -1);
  const std::int64_t length = call.shape()[axis];
  if (length % 2 != 0) throw InputError(fmt::format("an axis of length {} has no equal halves", length));
  const NodeId gates = context.apply("sigmoid", {context.slice(call.input(), axis, length / 2, length)});
  return context.apply("mul", {context.slice(call.input(), axis, 0, length / 2), gates});
}

NodeId torch_prelu(const Arguments& call) {
  model::NodeContext& context = call.context;
  const NodeId x = call.input();
  const NodeId weight = call.tensor("weight");
  const NodeId slopes = element_count(context.shape(weight)) == 1 ? context.reshape(weight, {})
                                                                  : by_channel(context.builder(), weight, x);
  return context.apply("where", {context.apply("lt", {x, 0}), context.apply("mul", {x, slopes}), x});
}

NodeId torch_logit(const Arguments& call) {
  model::NodeContext& context = call.context;
  const NodeId x =
      call.has("eps") ? clamped(call, call.input(), call.real("eps"), 1 - call.real("eps")) : call.input();
  return context.apply("log", {context.apply("div", {x, context.apply("sub", {1, x})})});
}

}  // namespace

TorchFunctions torch_activations() {
  using Call = const Arguments&;
  return {{"clamp", {"input min max", torch_clamp, true}},
          {"clip", {"input min max", torch_clamp, true}},
          {"clamp_min", {"input min", torch_clamp, true}},
          {"clamp_max", {"input max", torch_clamp, true}},
          {"relu6", {"input", [](Call call) { return clamped(call, call.input(), 0.0, 6.0); }}},
          {"hardtanh",
           {"input min_val max_val",
            [](Call call) {
              return clamped(call, call.input(), call.real("min_val", -1), call.real("max_val", 1));
            }}},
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
              return call.onnx("Gelu", {"input"}, {{"approximate", call.word("approximate", "none")}});
            }}},
          {"softplus", {"input beta threshold", torch_softplus}},
          {"glu", {"input dim", torch_glu}},
          {"prelu", {"input weight", torch_prelu}},
          {"logit", {"input eps", torch_logit}},
          {"_C._special.special_logit", {"input eps", torch_logit}},
          {"softmax",
           {"input dim|axis _stacklevel dtype", [](Call call) { return torch_softmax(call, "softmax"); }}},
          {"log_softmax", {"input dim|axis _stacklevel dtype", [](Call call) {
                             return torch_softmax(call, "log_softmax");
                           }}}};
}

}  // namespace rehearse::detail::graphnet
