// PyTorch's attention.
#include <cmath>

#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

constexpr double masked_score = -double{INFINITY};

// On [..., positions, width]. The mask is added to the scores.
struct AttentionInputs {
  NodeId query;
  NodeId key;
  NodeId value;
  std::optional<NodeId> mask;
  double scale;
};

double usual_scale(model::NodeContext& context, NodeId query) {
  const Shape shape = context.shape(query);
  return 1 / std::sqrt(shape[axis_within(shape, -1)]);
}

// `hides` is what a boolean mask holds where a key is hidden.
void add_to_mask(model::NodeContext& context, AttentionInputs& inputs, NodeId mask, bool hides) {
  if (context.dtype(mask) == DType::boolean)
    mask = context.apply("where", {mask, hides ? masked_score : 0.0, hides ? 0.0 : masked_score});
  mask = context.cast(mask, context.dtype(inputs.query));
  inputs.mask = inputs.mask ? context.apply("add", {*inputs.mask, mask}) : mask;
}

NodeId attention_weights(model::NodeContext& context, const AttentionInputs& inputs) {
  const NodeId products = context.apply("matmul", {inputs.query, inputs.key}, {{"transpose_b", 1}});
  const NodeId scores = context.apply("mul", {products, inputs.scale});
  return context.apply("softmax", {inputs.mask ? context.apply("add", {scores, *inputs.mask}) : scores});
}

// A query from which every key is hidden gives zeros.
NodeId attended(model::NodeContext& context, const AttentionInputs& inputs) {
  const NodeId result = context.apply("matmul", {attention_weights(context, inputs), inputs.value});
  if (!inputs.mask) return result;
  const NodeId best =
      context.apply("amax", {with_axes(context, *inputs.mask, 1)}, {{"axis", -1}, {"keepdims", 1}});
  return context.apply("where", {context.apply("eq", {best, masked_score}), 0.0, result});
}

// Each head of the keys or values serves a run of the query's heads.
NodeId shared_heads(const Arguments& call, NodeId x) {
  if (!call.flag("enable_gqa")) return x;
  Shape shape = call.context.shape(x);
  const std::size_t axis = axis_within(shape, -3);
  const std::int64_t heads = call.shape()[axis_within(call.shape(), -3)];
  if (shape[axis] == 0 || heads % shape[axis] != 0)
    throw InputError(fmt::format("{} heads cannot share {} keys or values", heads, shape[axis]));
  Shape copies = shape;
  copies.insert(copies.end() - 2, heads / shape[axis]);
  shape[axis] = heads;
  return call.context.reshape(call.context.expand(with_new_axis(call.context, x, axis + 1), copies), shape);
}

NodeId torch_attention(const Arguments& call) {
  model::NodeContext& context = call.context;
  if (call.real("dropout_p", 0) != 0)
    throw InputError("its dropout is random; trace the model for inference");
  AttentionInputs inputs{call.input(), shared_heads(call, call.tensor("key")),
                         shared_heads(call, call.tensor("value")), std::nullopt,
                         call.real("scale", usual_scale(context, call.input()))};
  if (call.flag("is_causal")) {
    const auto positions = [&](NodeId x, std::size_t axes_after) {
      return context.positions(context.shape(x)[axis_within(context.shape(x), -2)], axes_after);
    };
    add_to_mask(context, inputs, context.apply("gt", {positions(inputs.key, 0), positions(inputs.query, 1)}),
                true);
  }
  if (call.has("attn_mask")) add_to_mask(context, inputs, call.tensor("attn_mask"), false);
  return attended(context, inputs);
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
                shape.size() == 3 ? context.reshape(*mask, {keys[0], keys[1], shape[1], shape[2]}) : *mask,
                true);
  }
  if (const std::optional<NodeId> mask = call.optional("key_padding_mask"))
    add_to_mask(context, inputs, context.reshape(*mask, {keys[0], 1, 1, keys[2]}), true);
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
