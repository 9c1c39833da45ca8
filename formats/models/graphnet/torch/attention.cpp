// PyTorch's attention.
#include <cmath>

#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

// On [..., positions, width].
struct AttentionInputs {
  NodeId query;
  NodeId key;
  NodeId value;
  std::optional<NodeId> mask;
  double scale;
  bool is_causal = false;
};

double usual_scale(model::NodeContext& context, NodeId query) {
  const Shape shape = context.shape(query);
  return 1 / std::sqrt(shape[axis_within(shape, -1)]);
}

// In a module's boolean masks, unlike the function's, true hides a key.
void add_to_mask(model::NodeContext& context, AttentionInputs& inputs, NodeId mask) {
  if (context.dtype(mask) == DType::boolean) mask = context.apply("where", {mask, -double{INFINITY}, 0.0});
  mask = context.cast(mask, context.dtype(inputs.query));
  inputs.mask = inputs.mask ? context.apply("add", {*inputs.mask, mask}) : mask;
}

NodeId attention_weights(model::NodeContext& context, const AttentionInputs& inputs) {
  const NodeId products = context.apply("matmul", {inputs.query, inputs.key}, {{"transpose_b", 1}});
  const NodeId scores = context.apply("mul", {products, inputs.scale});
  return context.apply("softmax", {inputs.mask ? context.apply("add", {scores, *inputs.mask}) : scores});
}

NodeId attended(model::NodeContext& context, const AttentionInputs& inputs) {
  std::vector<NodeOrNumber> operands{inputs.query, inputs.key, inputs.value};
  if (inputs.mask) operands.emplace_back(*inputs.mask);
  return context.apply("attention", operands,
                       {{"scale", inputs.scale}, {"causal", inputs.is_causal ? 1 : 0}});
}

// The graph's operator lets runs of heads share keys, and broadcasts the keys but not the queries.
NodeId torch_attention(const Arguments& call) {
  model::NodeContext& context = call.context;
  if (call.real("dropout_p", 0) != 0)
    throw InputError("its dropout is random; trace the model for inference");
  const std::size_t axes = std::max(call.shape().size(), context.shape(call.tensor("key")).size());
  const NodeId key = with_axes(context, call.tensor("key"), axes);
  Shape batch = context.shape(key);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const bool is_query_longer =
        axis + call.shape().size() >= axes && call.shape()[axis + call.shape().size() - axes] != 1;
    if (axis + 2 >= axes || is_query_longer) batch[axis] = 1;
  }
  return attended(context, {context.expand(call.input(), batch), key,
                            with_axes(context, call.tensor("value"), axes), call.optional("attn_mask"),
                            call.real("scale", usual_scale(context, call.input())), call.flag("is_causal")});
}

// The query, the key or the value, as [batch, heads, positions, width].
NodeId projected_heads(const Arguments& call, std::size_t which, bool is_batch_first) {
  constexpr std::array<std::string_view, 3> names{"input", "key", "value"};
  constexpr std::array<std::string_view, 3> weights{"q_proj_weight", "k_proj_weight", "v_proj_weight"};
  model::NodeContext& context = call.context;
  const NodeId x = call.tensor(names[which]);
  const Shape shape = context.shape(x);
  if (shape.size() != 3 || call.shape().size() != 3)
    throw InputError("its query, key and value must have 3 axes");
  const std::int64_t width = call.shape()[2];
  const std::int64_t heads = call.integer("num_heads");
  call.require(heads > 0 && width % heads == 0, "num_heads");
  const auto third_of = [&](std::string_view name) {
    return context.slice(call.tensor(name), 0, as_attribute(which) * width, as_attribute(which + 1) * width);
  };
  const NodeId weight =
      call.flag("use_separate_proj_weight") ? call.tensor(weights[which]) : third_of("in_proj_weight");
  const NodeId rows = projected(
      context, x, weight, call.has("in_proj_bias") ? std::optional(third_of("in_proj_bias")) : std::nullopt);
  return context.permute(context.reshape(rows, {shape[0], shape[1], heads, width / heads}),
                         is_batch_first ? Shape{0, 2, 1, 3} : Shape{1, 2, 0, 3});
}

void add_module_masks(const Arguments& call, AttentionInputs& inputs) {
  model::NodeContext& context = call.context;
  const Shape keys = context.shape(inputs.key);
  if (const std::optional<NodeId> mask = call.optional("attn_mask")) {
    const Shape shape = context.shape(*mask);
    add_to_mask(context, inputs,
                shape.size() == 3 ? context.reshape(*mask, {keys[0], keys[1], shape[1], shape[2]}) : *mask);
  }
  if (const std::optional<NodeId> mask = call.optional("key_padding_mask"))
    add_to_mask(context, inputs, context.reshape(*mask, {keys[0], 1, 1, keys[2]}));
}

// `is_causal` only promises something about `attn_mask`.
NodeId torch_multi_head(const Arguments& call, bool is_batch_first) {
  model::NodeContext& context = call.context;
  for (const std::string_view name : {"bias_k", "bias_v", "static_k", "static_v", "mask"})
    call.require(!call.has(name), name);
  call.require(!call.flag("add_zero_attn"), "add_zero_attn");
  call.require(call.has("attn_mask") || !call.flag("is_causal"), "is_causal");
  if (call.flag("training", true) && call.real("dropout_p", 0) != 0)
    throw InputError("its dropout is random; trace the model for inference");
  AttentionInputs inputs{projected_heads(call, 0, is_batch_first), projected_heads(call, 1, is_batch_first),
                         projected_heads(call, 2, is_batch_first)};
  inputs.scale = usual_scale(context, inputs.query);
  add_module_masks(call, inputs);
  if (part_among(call, 2) == 1) {
    const NodeId weights = attention_weights(context, inputs);
    return call.flag("average_attn_weights", true) ? context.apply("mean", {weights}, {{"axes", 1}})
                                                   : weights;
  }
  const NodeId heads =
      context.permute(attended(context, inputs), is_batch_first ? Shape{0, 2, 1, 3} : Shape{2, 0, 1, 3});
  return projected(context, context.reshape(heads, call.shape()), call.tensor("out_proj_weight"),
                   call.optional("out_proj_bias"));
}

}  // namespace

TorchFunctions torch_attentions() {
  return {
      {"scaled_dot_product_attention",
       {"input|query key value attn_mask dropout_p is_causal scale enable_gqa", torch_attention}},
      {"multi_head_attention_forward",
       {"input|query key value embed_dim_to_check num_heads in_proj_weight in_proj_bias bias_k bias_v "
        "add_zero_attn dropout_p out_proj_weight out_proj_bias training key_padding_mask need_weights "
        "attn_mask use_separate_proj_weight q_proj_weight k_proj_weight v_proj_weight static_k static_v "
        "average_attn_weights is_causal part",
        [](const Arguments& call) { return torch_multi_head(call, false); }}},
      {"_native_multi_head_attention",
       {"input key value embed_dim num_heads in_proj_weight in_proj_bias out_proj_weight out_proj_bias mask "
        "need_weights average_attn_weights mask_type part",
        [](const Arguments& call) { return torch_multi_head(call, true); }}}};
}

}  // namespace rehearse::detail::graphnet
