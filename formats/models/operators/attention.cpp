// ONNX's Attention and RotaryEmbedding. Both work on tensors of the shape [batch, heads, length, width].

#include <cmath>

#include "formats/models/element_types.h"
#include "formats/models/operators/lookups.h"

namespace rehearse::detail::model {
namespace {

// An input may also have the shape [batch, length, heads * width], and an attribute then counts the heads.
NodeId input_by_heads(NodeContext& context, std::size_t input, std::string_view count_name) {
  const Shape shape = context.shape(context[input]);
  if (shape.size() != 3 && shape.size() != 4)
    throw InputError(
        fmt::format("its input {} must have 3 or 4 axes, not the shape {}", input + 1, text_of(shape)));
  if (shape.size() == 4) {
    context.integer(count_name, 0);
    return context[input];
  }
  const std::int64_t heads = context.integer(count_name);
  if (heads < 1 || shape[2] % heads != 0)
    throw InputError(fmt::format("the shape {} cannot be cut into {} heads", text_of(shape), heads));
  return context.permute(context.reshape(context[input], {shape[0], shape[1], heads, shape[2] / heads}),
                         {0, 2, 1, 3});
}

// In the form that the first input has.
NodeId output_by_heads(NodeContext& context, NodeId x) {
  if (context.shape(context[0]).size() == 4) return x;
  const Shape shape = context.shape(x);
  return context.reshape(context.permute(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

class AttentionNode {
 public:
  explicit AttentionNode(NodeContext& context)
      : context_(context),
        queries_(input_by_heads(context, 0, "q_num_heads")),
        keys_(with_past(1, 4)),
        values_(with_past(2, 5)) {
    if (context.has(4) != context.has(5) || (context.has(4) && context.has(6)))
      throw InputError("past keys and past values go together, and not with the keys' lengths");
    const Shape q = context.shape(queries_);
    const Shape k = context.shape(keys_);
    const Shape v = context.shape(values_);
    if (k[0] != q[0] || k[1] == 0 || q[1] % k[1] != 0 || k[3] != q[3] ||
        !std::equal(k.begin(), k.end() - 1, v.begin()))
      throw InputError(fmt::format("queries of shape {} do not fit keys of shape {} and values of shape {}",
                                   text_of(q), text_of(k), text_of(v)));
    scores_shape_ = {q[0], q[1], q[2], k[2]};
  }

  NodeId run() {
    const std::int64_t shown = context_.integer("qk_matmul_output_mode", 0);
    if (shown < 0 || shown > 3) throw InputError("`qk_matmul_output_mode` must be from 0 to 3");
    const double scale =
        context_.real("scale", 1 / std::sqrt(static_cast<double>(context_.shape(queries_)[3])));
    const bool widens = element_type(context_.integer("softmax_precision", 1)).dtype == DType::f64;
    context_.give(1, keys_);
    context_.give(2, values_);
    const bool needs_scores = context_.real("softcap", 0) > 0 || context_.wants(3) || widens;
    return output_by_heads(context_, needs_scores ? stepwise(scale, shown, widens) : fused(scale));
  }

 private:
  // It never stores the scores, and knows the causal rule for queries that begin with the keys.
  NodeId fused(double scale) {
    const bool is_causal = context_.integer("is_causal", 0) != 0 && !context_.has(4) && !context_.has(6);
    std::vector<NodeOrNumber> operands{queries_, keys_, context_.cast(values_, context_.dtype(queries_))};
    if (const std::optional<NodeId> bias = whole_bias(!is_causal)) operands.emplace_back(*bias);
    return context_.apply("attention", operands, {{"scale", scale}, {"causal", is_causal ? 1 : 0}});
  }

  NodeId stepwise(double scale, std::int64_t shown, bool widens) {
    const NodeId products = grouped_product(context_.apply("mul", {queries_, scale}), keys_, true);
    const NodeId scores = capped(products);
    const std::optional<NodeId> bias = whole_bias(true);
    const NodeId biased = bias ? context_.apply("add", {scores, *bias}) : scores;
    if (context_.shape(biased) != scores_shape_)
      throw InputError(fmt::format("its mask does not fit scores of shape {}", text_of(scores_shape_)));
    const NodeId shares = shares_of(biased, bias, widens);
    context_.give(3, std::array{products, scores, biased, shares}[shown]);
    return grouped_product(shares, values_, false);
  }

  NodeId with_past(std::size_t input, std::size_t past) {
    const NodeId present = input_by_heads(context_, input, "kv_num_heads");
    return context_.has(past) ? context_.concat({context_[past], present}, 2) : present;
  }

  // The heads of `left` that share one of `right` become rows of one matrix, so nothing is repeated.
  NodeId grouped_product(NodeId left, NodeId right, bool transposes) {
    Shape shape = context_.shape(left);
    const std::int64_t groups = context_.shape(right)[1];
    const NodeId product = context_.apply(
        "matmul", {context_.reshape(left, {shape[0], groups, shape[1] / groups * shape[2], shape[3]}), right},
        {{"transpose_b", transposes ? 1 : 0}});
    shape[3] = context_.shape(product)[3];
    return context_.reshape(product, shape);
  }

  NodeId capped(NodeId scores) {
    const double cap = context_.real("softcap", 0);
    return cap > 0
               ? context_.apply("mul", {context_.apply("tanh", {context_.apply("div", {scores, cap})}), cap})
               : scores;
  }

  NodeId as_bias(NodeId mask) {
    return context_.cast(context_.dtype(mask) == DType::boolean
                             ? context_.apply("where", {mask, 0.0, -double{INFINITY}})
                             : mask,
                         context_.dtype(queries_));
  }

  // Since opset 24, a mask that is too short hides the remaining keys.
  NodeId given_bias() {
    const NodeId bias = as_bias(context_[3]);
    const Shape shape = context_.shape(bias);
    const bool is_short =
        !shape.empty() && shape.back() < scores_shape_[3] && (shape.back() != 1 || context_.opset() >= 24);
    return is_short ? context_.lengthened(bias, shape.size() - 1, scores_shape_[3], -double{INFINITY}) : bias;
  }

  NodeId key_counts() { return context_.reshape(context_[6], {scores_shape_[0], 1, 1, 1}); }

  // How far each key lies ahead of each query. The queries follow the past keys, or end with the counted
  // ones.
  NodeId distances() {
    const NodeId in_block = context_.apply(
        "sub", {context_.positions(scores_shape_[3]), context_.positions(scores_shape_[2], 1)});
    if (context_.has(6))
      return context_.apply("sub", {in_block, context_.apply("sub", {key_counts(), scores_shape_[2]})});
    return context_.has(4) ? context_.apply("sub", {in_block, context_.shape(context_[4])[2]}) : in_block;
  }

  std::optional<NodeId> whole_bias(bool with_causal_rule) {
    const std::int64_t behind = context_.integer("left_window_size", -1);
    std::int64_t ahead = context_.integer("right_window_size", -1);
    if (std::min(behind, ahead) < -1) throw InputError("a window's size must be at least -1");
    if (context_.integer("is_causal", 0) != 0) ahead = with_causal_rule ? 0 : -1;
    std::optional<NodeId> bias = context_.has(3) ? std::optional(given_bias()) : std::nullopt;
    const auto allow_only = [&](NodeId allowed) {
      bias = bias ? context_.apply("add", {*bias, as_bias(allowed)}) : as_bias(allowed);
    };
    if (ahead >= 0) allow_only(context_.apply("le", {distances(), ahead}));
    if (behind >= 0) allow_only(context_.apply("ge", {distances(), -behind}));
    if (context_.has(6))
      allow_only(context_.apply("lt", {context_.positions(scores_shape_[3]), key_counts()}));
    return bias;
  }

  // A query that may see no key gets zeros.
  NodeId shares_of(NodeId scores, std::optional<NodeId> bias, bool widens) {
    const DType dtype = context_.dtype(scores);
    const NodeId shares = context_.cast(
        context_.apply("softmax", {widens ? context_.cast(scores, DType::f64) : scores}), dtype);
    if (!bias || scores_shape_[3] == 0) return shares;
    const NodeId highest =
        context_.apply("amax", {context_.expand(*bias, {1})}, {{"axis", -1}, {"keepdims", 1}});
    return context_.apply("where", {context_.apply("eq", {highest, -double{INFINITY}}), 0.0, shares});
  }

  NodeContext& context_;
  NodeId queries_;
  NodeId keys_;
  NodeId values_;
  Shape scores_shape_;
};

// The cosines or the sines, with an axis for the heads.
NodeId rotation_factors(NodeContext& context, std::size_t input, const Shape& half) {
  NodeId factors = context[input];
  if (context.has(3) && context.shape(factors).size() == 2)
    factors = context.gather(factors, 0, from_the_start(context, context[3], context.shape(factors)[0]));
  const Shape shape = context.shape(factors);
  if (shape.size() != 3 || (shape[0] != 1 && shape[0] != half[0]) || (shape[1] != 1 && shape[1] != half[2]) ||
      shape[2] != half[3])
    throw InputError(fmt::format("its input {} gives factors of shape {}, but it needs {}", input + 1,
                                 text_of(shape), text_of(Shape{half[0], half[2], half[3]})));
  return context.reshape(factors, {shape[0], 1, shape[1], shape[2]});
}

NodeId translate_rotary_embedding(NodeContext& context) {
  const NodeId x = input_by_heads(context, 0, "num_heads");
  Shape shape = context.shape(x);
  const std::int64_t width = shape[3];
  const std::int64_t asked = context.integer("rotary_embedding_dim", 0);
  const std::int64_t turned = asked == 0 ? width : asked;
  if (turned < 0 || turned > width || turned % 2 != 0)
    throw InputError(fmt::format("it cannot rotate {} of a head's {} elements in pairs", turned, width));
  const bool interleaves = context.integer("interleaved", 0) != 0;
  const NodeId a = interleaves ? context.slice(x, 3, 0, turned, 2) : context.slice(x, 3, 0, turned / 2);
  const NodeId b = interleaves ? context.slice(x, 3, 1, turned, 2) : context.slice(x, 3, turned / 2, turned);
  Shape half = context.shape(a);
  const NodeId cosines = rotation_factors(context, 1, half);
  const NodeId sines = rotation_factors(context, 2, half);
  if (interleaves) half.push_back(1);
  const auto mixed = [&](const char* name, NodeId of_a, NodeId of_b) {
    return context.reshape(
        context.apply(name, {context.apply("mul", {a, of_a}), context.apply("mul", {b, of_b})}), half);
  };
  shape[3] = turned;
  const NodeId rotated = context.reshape(
      context.concat({mixed("sub", cosines, sines), mixed("add", sines, cosines)}, half.size() - 1), shape);
  return output_by_heads(
      context, turned == width ? rotated : context.concat({rotated, context.slice(x, 3, turned, width)}, 3));
}

}  // namespace

Translators attention_translators() {
  return {{"Attention", [](NodeContext& context) { return AttentionNode(context).run(); }},
          {"RotaryEmbedding", translate_rotary_embedding}};
}

}  // namespace rehearse::detail::model
