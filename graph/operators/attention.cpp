// `attention(q, k, v, mask)` is PyTorch's `scaled_dot_product_attention`, for queries [..., heads, length,
// width]. `attention_gradient(gradient, q, k, v, mask)` gives the gradient of one `operand`, and makes the
// scores again to do so.
//
// A rank that holds only some queries is told the position of the `first`. One that holds only some of their
// heads, and all of the keys', is told its `first_head` and how many heads are in a `group`.

#include "graph/operators/attention.h"

#include <fmt/core.h>

#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

constexpr std::size_t mask_operand = 3;

OperandTypes forward_operands(const Operator& op, OperandTypes operands) {
  return operands.subspan(op.name == "attention" ? 0 : 1);
}

// Without an axis of heads, there is one head.
std::int64_t head_count(const Shape& shape) { return shape.size() > 2 ? shape.end()[-3] : 1; }
Shape batch_axes(const Shape& shape) { return {shape.begin(), shape.end() - (shape.size() > 2 ? 3 : 2)}; }

Shape with_last_length(Shape shape, std::int64_t length) {
  shape.back() = length;
  return shape;
}

std::int64_t count_attribute(const Operator& op, std::string_view name, std::int64_t fallback) {
  const std::int64_t count = integer_attribute(op, name, fallback);
  if (count < 0 || count > std::int64_t{1} << 48)
    throw InputError(fmt::format("`{}` must be from 0 to 2**48, not {}", name, count));
  return count;
}

// Which head of the keys serves each head of the queries.
struct HeadGroups {
  std::int64_t first;
  std::int64_t size;

  std::int64_t key_head(std::int64_t head) const { return (first + head) / size; }
};

HeadGroups head_groups(const Operator& op, const Shape& queries, const Shape& keys) {
  const std::int64_t heads = head_count(queries);
  const std::int64_t key_heads = head_count(keys);
  const HeadGroups groups{count_attribute(op, "first_head", 0),
                          count_attribute(op, "group", key_heads == 0 ? 0 : heads / key_heads)};
  if (heads > 0 && (groups.size == 0 || groups.key_head(heads - 1) >= key_heads))
    throw InputError(
        fmt::format("the {} heads of the queries cannot be shared out evenly among the {} of the keys", heads,
                    key_heads));
  return groups;
}

bool stretches_to(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](std::int64_t length, std::int64_t wanted) { return length == 1 || length == wanted; });
}

void check_attention_shapes(const Shape& queries, const Shape& keys, const Shape& values) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds)
      throw InputError(fmt::format("the queries, keys and values have shapes {}, {} and {}, but {}",
                                   text_of(queries), text_of(keys), text_of(values), rule));
  };
  require(queries.size() >= 2 && keys.size() == queries.size() && values.size() == queries.size(),
          "must have equally many axes, and at least two");
  require(keys.back() == queries.back(), "the queries and the keys must agree on the last axis");
  require(with_last_length(values, keys.back()) == keys,
          "the keys and the values may differ only on the last axis");
  require(stretches_to(batch_axes(keys), batch_axes(queries)),
          "each axis before the keys' heads must be as long as the queries', or have length 1");
  require(std::max({keys.end()[-2], keys.back(), values.back()}) <= INT32_MAX,
          "an axis is too long for BLAS");
}

TensorType attention_type(const Operator& op, OperandTypes operands) {
  const TensorType& queries = operands[0];
  const Shape& keys = operands[1].shape;
  if (!is_real(queries.dtype))
    throw InputError(fmt::format("the queries must be real numbers, not {}", name_of(queries.dtype)));
  require_dtype(operands[1], queries.dtype, "the keys");
  require_dtype(operands[2], queries.dtype, "the values");
  check_attention_shapes(queries.shape, keys, operands[2].shape);
  head_groups(op, queries.shape, keys);
  flag_attribute(op, "causal");
  real_attribute(op, "scale", 1);
  count_attribute(op, "first", 0);
  if (operands.size() > mask_operand) {
    const TensorType& mask = operands[mask_operand];
    const Shape scores = with_last_length(queries.shape, keys.end()[-2]);
    if (mask.dtype != DType::boolean && mask.dtype != queries.dtype)
      throw InputError(
          fmt::format("the mask must be bool or have the queries' dtype, not {}", name_of(mask.dtype)));
    if (!stretches_to(mask.shape, scores))
      throw InputError(fmt::format("the mask has shape {}, which cannot be broadcast to the scores' {}",
                                   text_of(mask.shape), text_of(scores)));
  }
  return {queries.dtype, with_last_length(queries.shape, operands[2].shape.back())};
}

TensorType attention_gradient_type(const Operator& op, OperandTypes operands) {
  const TensorType output = attention_type(op, operands.subspan(1));
  require_dtype(operands[0], output.dtype, "the gradient");
  require_shape(operands[0], output.shape, "the gradient");
  const std::int64_t wanted = integer_attribute(op, "operand");
  if (wanted < 0 || wanted >= std::ssize(operands) - 1 || !is_real(operands[wanted + 1].dtype))
    throw InputError(fmt::format("there is no operand {} that has a gradient", wanted));
  return operands[wanted + 1];
}

NodeId attention_gradient(const Backward& back) {
  std::vector operands{back.gradient};
  operands.insert(operands.end(), back.operands.begin(), back.operands.end());
  Attributes attributes = back.op.attributes;
  attributes["operand"] = static_cast<std::int64_t>(back.wanted);
  return back.apply("attention_gradient", operands, attributes);
}

// Any axis of the queries but the last may be split. The keys and the values follow it where the cuts meet,
// and else stay whole.
Signatures forward_attention_layouts(const Operator& op, OperandTypes operands, std::int64_t parts) {
  const Shape& queries = operands[0].shape;
  const Shape& keys = operands[1].shape;
  const bool has_own_groups = op.attributes.contains("group") || op.attributes.contains("first_head");
  Signatures signatures;
  for (std::size_t axis = 0; axis + 1 < queries.size(); ++axis) {
    const auto add = [&](AxisLayout of_keys) {
      AxisSignature& signature =
          signatures.emplace_back(AxisSignature{{split(axis), of_keys, of_keys}, split(axis)});
      if (operands.size() > mask_operand)
        signature.operands.push_back(broadcast_split(operands[mask_operand].shape, queries, axis));
    };
    const bool is_as_long = keys[axis] == queries[axis];
    if (axis + 3 < queries.size()) {
      add(is_as_long ? split(axis) : copied);
      continue;
    }
    const bool is_heads = axis + 3 == queries.size();
    if (is_heads && !has_own_groups && (is_as_long || keys[axis] % parts == 0)) add(split(axis));
    add(copied);
  }
  return signatures;
}

// Each rank has an addend of the gradient of what all ranks used whole.
Signatures attention_gradient_layouts(const TypedOperator& typed, std::int64_t parts) {
  Signatures signatures = forward_attention_layouts(typed.op, typed.operands.subspan(1), parts);
  for (AxisSignature& signature : signatures) {
    const AxisLayout wanted = signature.operands[integer_attribute(typed.op, "operand")];
    signature.operands.insert(signature.operands.begin(), signature.result);
    signature.result = wanted.is_split() ? wanted : addends;
  }
  return signatures + linear_in(typed, {0});
}

Operator local_attention(const TypedOperator& typed, std::span<const Box> boxes, const Box&) {
  const OperandTypes whole = forward_operands(typed.op, typed.operands);
  const Box& queries = boxes[boxes.size() - whole.size()];
  const Box& keys = boxes[boxes.size() - whole.size() + 1];
  Operator op = typed.op;
  if (const std::int64_t first = queries.begin.end()[-2]; first > 0 && flag_attribute(op, "causal"))
    op.attributes["first"] = integer_attribute(op, "first", 0) + first;
  const std::int64_t key_heads = head_count(whole[1].shape);
  if (key_heads > 1 && head_count(keys.shape) == key_heads &&
      head_count(queries.shape) != head_count(whole[0].shape)) {
    const HeadGroups groups = head_groups(op, whole[0].shape, whole[1].shape);
    op.attributes["first_head"] = groups.first + queries.begin.end()[-3];
    op.attributes["group"] = groups.size;
  }
  return op;
}

// With the sizes of a whole head, and no offsets yet.
element::AttentionBlock head_of(const Operator& op, OperandTypes operands) {
  const Shape& queries = operands[0].shape;
  const auto width = static_cast<double>(std::max<std::int64_t>(queries.back(), 1));
  return {.queries = queries.end()[-2],
          .keys = operands[1].shape.end()[-2],
          .width = queries.back(),
          .value_width = operands[2].shape.back(),
          .scale = real_attribute(op, "scale", 1 / std::sqrt(width)),
          .is_causal = flag_attribute(op, "causal"),
          .position = integer_attribute(op, "first", 0)};
}

}  // namespace

AttentionPart operators::attention_part(const Operator& op) {
  return op.name == "attention" ? AttentionPart::output
                                : static_cast<AttentionPart>(integer_attribute(op, "operand"));
}

void operators::for_each_attention_block(const Operator& op, OperandTypes operands, std::int64_t most_queries,
                                         const std::function<void(const element::AttentionBlock&)>& action) {
  const OperandTypes types = forward_operands(op, operands);
  const Shape& queries = types[0].shape;
  const Shape& keys = types[1].shape;
  const element::AttentionBlock whole = head_of(op, types);
  const HeadGroups groups = head_groups(op, queries, keys);
  const Shape batch = batch_axes(queries);
  // Its axes are those of the batch, then the heads, the queries and the keys.
  View mask =
      broadcast_view(types.size() > mask_operand ? types[mask_operand].shape : Shape{}, batch.size() + 3);
  const Shape mask_strides(mask.strides.end() - 3, mask.strides.end());
  mask.strides.resize(batch.size());

  std::int64_t row = 0;
  const auto visit_head = [&](std::int64_t key_head, std::int64_t in_mask) {
    element::AttentionBlock block = whole;
    block.in_keys = key_head * whole.keys * whole.width;
    block.in_values = key_head * whole.keys * whole.value_width;
    block.mask_query_stride = mask_strides[1];
    block.mask_key_stride = mask_strides[2];
    for (std::int64_t done = 0; done < whole.queries; done += block.queries, row += block.queries) {
      block.queries = std::min(most_queries, whole.queries - done);
      block.position = whole.position + done;
      block.in_queries = row * whole.width;
      block.in_output = row * whole.value_width;
      block.in_mask = in_mask + done * block.mask_query_stride;
      action(block);
    }
  };
  for_each_stretch(batch, std::array{broadcast_view(batch_axes(keys), batch.size()), mask},
                   [&](std::int64_t length, const std::array<Spacing, 2>& at) {
                     for (std::int64_t i = 0; i < length; ++i)
                       for (std::int64_t head = 0; head < head_count(queries); ++head)
                         visit_head(at[0][i] * head_count(keys) + groups.key_head(head),
                                    at[1][i] + head * mask_strides[0]);
                   });
}

// The forward pass has two products. A fused backward pass has five, and the two that all its results share
// are counted with the queries.
double operators::attention_operations(const Operator& op, OperandTypes operands) {
  const OperandTypes types = forward_operands(op, operands);
  const element::AttentionBlock head = head_of(op, types);
  // Each of the first queries sees one key more than the last, and the others see all.
  const auto growing = static_cast<double>(
      head.is_causal ? std::clamp<std::int64_t>(head.keys - head.position, 0, head.queries) : 0);
  const double scores = growing * (static_cast<double>(head.position) + (growing + 1) / 2) +
                        (static_cast<double>(head.queries) - growing) * static_cast<double>(head.keys);
  const std::array<std::int64_t, 5> products_by_part{2 * head.width + head.value_width, head.width,
                                                     head.value_width, 1, head.width + head.value_width};
  const std::int64_t heads = element_count(batch_axes(types[0].shape)) * head_count(types[0].shape);
  return 2 * static_cast<double>(heads) * scores *
         static_cast<double>(products_by_part.at(index(attention_part(op))));
}

OperatorFamily attention_operators() {
  return {{.name = "attention",
           .arity = {3, 4},
           .attributes = {"causal", "scale", "first", "first_head", "group"},
           .type = attention_type,
           .kernel = attend,
           .gradient = attention_gradient,
           .layouts =
               [](const TypedOperator& typed, std::int64_t parts) {
                 return forward_attention_layouts(typed.op, typed.operands, parts);
               },
           .local_form = local_attention},
          {.name = "attention_gradient",
           .arity = {4, 5},
           .attributes = {"causal", "scale", "first", "first_head", "group", "operand"},
           .type = attention_gradient_type,
           .kernel = attend,
           .layouts = attention_gradient_layouts,
           .local_form = local_attention}};
}

}  // namespace rehearse::detail
