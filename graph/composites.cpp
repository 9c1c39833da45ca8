#include "graph/composites.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <limits>

#include "graph/attributes.h"

namespace rehearse::detail {
namespace {

constexpr std::string_view dropout_key_prefix = "dropout#";
constexpr double longest_range = 0x1p48;

// A reader's numbers depend on its name. So the keys are counted, and not named after their nodes, which a
// change of layouts may number otherwise.
std::string next_dropout_key(const Graph& graph) {
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto* const input = std::get_if<Graph::Input>(&graph.nodes[id_at<NodeId>(position)].work);
    if (input != nullptr && input->name.starts_with(dropout_key_prefix)) {
      const std::uint64_t last = std::strtoull(input->name.c_str() + dropout_key_prefix.size(), nullptr, 10);
      return fmt::format("{}{}", dropout_key_prefix, last + 1);
    }
  }
  return fmt::format("{}1", dropout_key_prefix);
}

NodeId dropout_with_key(GraphBuilder& builder, Operator op, NodeId x) {
  constexpr std::int64_t digits = 20;  // A reader's integers are digits, and so many fill a seed.
  op.attributes.try_emplace("p", 0.5);
  const NodeId key =
      builder.reader(next_dropout_key(builder.graph()), {DType::i64, {builder.graph().microbatches, digits}});
  return builder.apply(op, {x, key});
}

NodeId masked_attention(GraphBuilder& builder, const Operator& op, std::vector<NodeId> nodes) {
  const auto dtype_at = [&](std::size_t operand) { return builder.node(nodes[operand]).type.dtype; };
  if (dtype_at(1) != dtype_at(0) || dtype_at(2) != dtype_at(0))
    throw InputError(
        fmt::format("`attention`: the queries, keys and values must share a dtype, but are {}, {} and {}",
                    name_of(dtype_at(0)), name_of(dtype_at(1)), name_of(dtype_at(2))));
  if (nodes.size() == 4 && is_real(dtype_at(3))) nodes[3] = cast_to(builder, nodes[3], dtype_at(0));
  return builder.apply(op, nodes);
}

template <class T>
NodeId progression(GraphBuilder& builder, T start, T step, std::int64_t count) {
  return builder.apply({"arange", {{"count", count}, {"step", step}}},
                       {builder.constant(tensor_of({}, std::vector{start}))});
}

void check_range(double step, double count) {
  if (step == 0) throw InputError("`arange`: `step` must not be 0");
  if (!std::isfinite(step) || std::isnan(count) || count > longest_range)
    throw InputError("`arange`: the range must be finite, and have at most 2**48 numbers");
}

}  // namespace

NodeId call_composite(GraphBuilder& builder, const Operator& op, const std::vector<NodeOrNumber>& operands) {
  std::vector<NodeId> nodes;
  for (const NodeOrNumber& operand : operands)
    if (const auto* const node = std::get_if<NodeId>(&operand)) nodes.push_back(*node);
  if (nodes.size() == operands.size()) {
    if (op.name == "dropout" && nodes.size() == 1) return dropout_with_key(builder, op, nodes[0]);
    if (op.name == "attention" && nodes.size() >= 3) return masked_attention(builder, op, nodes);
  }
  return call(builder, op, operands);
}

NodeId filled_with(GraphBuilder& builder, const Shape& shape, Tensor value) {
  check_type({value.dtype(), shape});
  return builder.apply({"expand", {{"shape", shape}}}, {builder.constant(std::move(value))});
}

NodeId integer_range(GraphBuilder& builder, std::int64_t start, std::int64_t stop, std::int64_t step) {
  // Unsigned, because the distance may be too large for an i64.
  const auto [low, high] = step > 0 ? std::pair(start, stop) : std::pair(stop, start);
  const std::uint64_t distance =
      low < high ? static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) : 0;
  const std::uint64_t stride = step > 0 ? step : 0 - static_cast<std::uint64_t>(step);
  const std::uint64_t count = distance == 0 || stride == 0 ? 0 : (distance - 1) / stride + 1;
  check_range(static_cast<double>(step), static_cast<double>(count));
  return progression(builder, start, step, static_cast<std::int64_t>(count));
}

NodeId real_range(GraphBuilder& builder, double start, double stop, double step) {
  const double count = std::ceil((stop - start) / step);
  check_range(step, count);
  return progression(builder, start, step, static_cast<std::int64_t>(std::max(count, 0.0)));
}

NodeId rms_norm(GraphBuilder& builder, NodeId x, const Shape& last_axes, std::optional<NodeId> weight,
                std::optional<double> eps) {
  const TensorType type = builder.node(x).type;
  if (last_axes.empty() || last_axes.size() > type.shape.size() ||
      !std::equal(last_axes.rbegin(), last_axes.rend(), type.shape.rbegin()))
    throw InputError(
        fmt::format("`rms_norm`: the shape {} does not end in {}", text_of(type.shape), text_of(last_axes)));
  if (weight && builder.node(*weight).type.shape != last_axes)
    throw InputError(fmt::format("`rms_norm`: the weight must have shape {}, not {}", text_of(last_axes),
                                 text_of(builder.node(*weight).type.shape)));
  const double precision = type.dtype == DType::f64 ? std::numeric_limits<double>::epsilon()
                                                    : std::numeric_limits<float>::epsilon();
  const NodeId scaled =
      call(builder, {"rms_norm", {{"axis", -std::ssize(last_axes)}, {"eps", eps.value_or(precision)}}}, {x});
  if (!weight) return scaled;
  return cast_to(builder, call(builder, {"mul"}, {scaled, *weight}), builder.node(scaled).type.dtype);
}

}  // namespace rehearse::detail
