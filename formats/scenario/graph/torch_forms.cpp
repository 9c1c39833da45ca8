// The calls that are written as in PyTorch, and not as an operator's operands followed by its attributes.
#include <algorithm>
#include <cmath>

#include "formats/scenario/graph/host.h"

namespace rehearse::detail::graph_script {

void Host::define_torch_forms() {
  define_method("transpose(x, a|dim0|axes=, b|dim1=)", std::bind_front(&Host::transpose, this));
  define("concat(tensors, axis|dim=)", std::bind_front(&Host::concat, this));
  define_method("layer_norm(x, shape|normalized_shape, weight=, bias=, eps=)",
                std::bind_front(&Host::layer_norm, this));
  define_method("rms_norm(x, shape|normalized_shape, weight=, eps=)", std::bind_front(&Host::rms_norm, this));
  define_method("gather(x|input, indices|index=, axis|dim=)", std::bind_front(&Host::gather, this));
  define_method("topk(x|input, k, axis|dim=, largest=)", std::bind_front(&Host::topk, this));
  define_method("argmax(x|input, axis|dim=, keepdims|keepdim=)", std::bind_front(&Host::index_of_best, this));
  define_method("argmin(x|input, axis|dim=, keepdims|keepdim=)", std::bind_front(&Host::index_of_best, this));
  define_method("dropout(x|input, p=, training=)", std::bind_front(&Host::dropout, this));
  define_method("attention(q|query, k|key, v|value, mask|attn_mask=, causal|is_causal=, scale=)",
                std::bind_front(&Host::attention, this));
}

// PyTorch's takes two axes, and NumPy's a list of all or none.
Value Host::transpose(const Call& call) {
  const NodeId x = node_at(call, 0);
  if (call.has(2)) return apply({"transpose", {{"axes", Shape{call.integer(1), call.integer(2)}}}}, {x});
  return apply(call.has(1) ? Operator{"permute", {{"axes", integers_at(call, 1)}}} : Operator{"transpose"},
               {x});
}

Value Host::concat(const Call& call) {
  const script::Values* const items = script::items_of(call[0]);
  if (!items || !std::ranges::all_of(*items, script::as_object<TensorObject>))
    call.refuse(0, "a list of tensors");
  heap_.budget.spend(items->size());
  std::vector<NodeOrNumber> operands;
  for (const Value& item : *items) operands.emplace_back(script::as_object<TensorObject>(item)->node);
  return apply({"concat", {{"axis", call.has(1) ? call.integer(1) : 0}}}, operands);
}

Value Host::layer_norm(const Call& call) {
  LayerNormOptions options{integers_at(call, 1)};
  if (call.has(2)) options.weight = node_at(call, 2);
  if (call.has(3)) options.bias = node_at(call, 3);
  if (call.has(4)) options.eps = call.number(4);
  return tensor(detail::layer_norm(builder_, node_at(call, 0), options));
}

Value Host::rms_norm(const Call& call) {
  return tensor(detail::rms_norm(builder_, node_at(call, 0), integers_at(call, 1),
                                 call.has(2) ? std::optional(node_at(call, 2)) : std::nullopt,
                                 call.has(3) ? std::optional(call.number(3)) : std::nullopt));
}

// PyTorch has the axis before the indices, and NumPy after them.
Value Host::gather(const Call& call) {
  const auto [indices, axis] =
      script::as_object<TensorObject>(call[2]) ? std::pair(2U, 1U) : std::pair(1U, 2U);
  if (!call.has(indices)) fail("`gather` needs `indices`");
  return apply({"gather", {{"axis", call.has(axis) ? call.integer(axis) : -1}}},
               {node_at(call, 0), node_at(call, indices)});
}

Value Host::topk(const Call& call) {
  const NodeId x = node_at(call, 0);
  const std::int64_t axis = call.has(2) ? call.integer(2) : -1;
  const std::int64_t largest = !call.has(3) || call.flag(3) ? 1 : 0;
  const NodeId indices =
      builder_.apply({"topk_indices", {{"k", call.integer(1)}, {"axis", axis}, {"largest", largest}}}, {x});
  return heap_.pair(apply({"gather", {{"axis", axis}}}, {x, indices}), tensor(indices));
}

// Without an axis, the index counts through all elements.
Value Host::index_of_best(const Call& call) {
  const NodeId x = node_at(call, 0);
  const std::string name(call.function_name());
  const std::int64_t keeps_axes = call.has(2) && script::is_true(call[2]) ? 1 : 0;
  if (call.has(1)) return apply({name, {{"axis", call.integer(1)}, {"keepdims", keeps_axes}}}, {x});
  const TensorType type = builder_.node(x).type;
  const NodeId best =
      builder_.apply({name}, {builder_.apply({"reshape", {{"shape", Shape{type.count()}}}}, {x})});
  if (keeps_axes == 0) return tensor(best);
  return tensor(builder_.apply({"reshape", {{"shape", Shape(type.shape.size(), 1)}}}, {best}));
}

Value Host::dropout(const Call& call) {
  const NodeId x = node_at(call, 0);
  const double p = call.has(1) ? call.number(1) : 0.5;
  if (std::isnan(p) || p < 0 || p > 1) call.refuse(1, "from 0 to 1");
  if (p == 0 || (call.has(2) && !call.flag(2))) return call[0];
  return apply({"dropout", {{"p", p}}}, {x});
}

Value Host::attention(const Call& call) {
  Operator op{"attention"};
  if (call.has(4) && script::is_true(call[4])) op.attributes["causal"] = 1;
  if (call.has(5)) op.attributes["scale"] = call.number(5);
  std::vector<NodeOrNumber> operands{node_at(call, 0), node_at(call, 1), node_at(call, 2)};
  if (call.has(3)) operands.emplace_back(node_at(call, 3));
  return apply(op, operands);
}

}  // namespace rehearse::detail::graph_script
