#include "graph/functions.h"

#include <fmt/core.h>

#include "base/overloaded.h"
#include "graph/cross_entropy.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

using Domain = OperatorDefinition::Domain;
using Nodes = std::vector<NodeId>;

DType wider(DType first, DType second) {
  if (is_half(first) && is_half(second) && first != second) return DType::f32;
  constexpr std::array narrowest_first{DType::boolean, DType::i64, DType::f16,
                                       DType::bf16,    DType::f32, DType::f64};
  return std::ranges::find(narrowest_first, first) < std::ranges::find(narrowest_first, second) ? second
                                                                                                : first;
}

DType dtype_of_operand(const GraphBuilder& builder, const NodeOrNumber& operand) {
  return std::visit(Overloaded{[&](NodeId node) { return builder.node(node).type.dtype; },
                               [](double) { return DType::f32; }, []<class T>(T) { return dtype_of<T>(); }},
                    operand);
}

DType common_dtype(const GraphBuilder& builder, std::span<const NodeOrNumber> operands, Domain domain) {
  // Of the tensors with axes, of those without, and of the numbers and the domain.
  std::array widest{DType::boolean, DType::boolean,
                    domain == Domain::reals     ? DType::f32
                    : domain == Domain::numbers ? DType::i64
                                                : DType::boolean};
  for (const NodeOrNumber& operand : operands) {
    const auto* const node = std::get_if<NodeId>(&operand);
    DType& own = widest[node == nullptr ? 2 : builder.node(*node).type.shape.empty() ? 1 : 0];
    own = wider(own, dtype_of_operand(builder, operand));
  }
  DType dtype = DType::boolean;
  for (const DType next : widest) dtype = is_half(dtype) ? dtype : wider(dtype, next);
  return dtype;
}

bool is_node(const NodeOrNumber& operand) { return std::holds_alternative<NodeId>(operand); }

Attribute attribute_of(const NodeOrNumber& number) {
  if (const auto* const real = std::get_if<double>(&number)) return *real;
  if (const auto* const integer = std::get_if<std::int64_t>(&number)) return *integer;
  return std::int64_t{std::get<bool>(number)};
}

// Arithmetic takes a number in f32. A comparison rounds it as the tensor was, so that 0.1 equals 0.1.
Attribute number_for(const Operator& op, const NodeOrNumber& number, DType dtype) {
  constexpr std::array<std::string_view, 6> comparisons{"eq", "ne", "lt", "le", "gt", "ge"};
  if (!is_half(dtype) || std::ranges::count(comparisons, op.name) == 0) return attribute_of(number);
  Tensor rounded(TensorType{dtype});
  fill(rounded, real_attribute({op.name, {{"number", attribute_of(number)}}}, "number"));
  return rounded.number_at(0);
}

NodeId node_of(GraphBuilder& builder, const NodeOrNumber& operand, DType dtype) {
  if (is_node(operand)) return cast_to(builder, std::get<NodeId>(operand), dtype);
  const Tensor number = std::visit(Overloaded{[](NodeId) -> Tensor { UNREACHABLE(); },
                                              [](auto value) { return tensor_of({}, std::vector{value}); }},
                                   operand);
  return builder.constant(evaluated(cast_operator(dtype), {&number, 1}));
}

Shape shape_of(const GraphBuilder& builder, NodeId node) { return builder.node(node).type.shape; }

NodeId reshaped(GraphBuilder& builder, NodeId node, const Shape& shape) {
  return shape == shape_of(builder, node) ? node : builder.apply({"reshape", {{"shape", shape}}}, {node});
}

// A number becomes a tensor like the condition, which has the right layout wherever the condition has.
NodeId where(GraphBuilder& builder, const Operator& op, std::span<const NodeOrNumber> operands) {
  const DType dtype = common_dtype(builder, operands.subspan(1), Domain::any);
  Nodes nodes{node_of(builder, operands[0], DType::boolean)};
  for (const NodeOrNumber& choice : operands.subspan(1)) {
    nodes.push_back(
        is_node(choice)
            ? node_of(builder, choice, dtype)
            : builder.apply(
                  {"full_like", {{"value", attribute_of(choice)}, {"dtype", std::string(name_of(dtype))}}},
                  {nodes[0]}));
  }
  return builder.apply(op, nodes);
}

// A vector is a row on the left and a column on the right, and that axis is dropped from the product.
NodeId call_matmul(GraphBuilder& builder, const Operator& op, Nodes nodes) {
  const std::array is_vector{shape_of(builder, nodes[0]).size() == 1,
                             shape_of(builder, nodes[1]).size() == 1};
  if (is_vector[0]) nodes[0] = reshaped(builder, nodes[0], {1, shape_of(builder, nodes[0])[0]});
  if (is_vector[1]) nodes[1] = reshaped(builder, nodes[1], {shape_of(builder, nodes[1])[0], 1});
  const NodeId product = builder.apply(op, nodes);
  Shape shape = shape_of(builder, product);
  if (is_vector[0]) shape.erase(shape.end() - 2);
  if (is_vector[1]) shape.pop_back();
  return reshaped(builder, product, shape);
}

NodeId call_mse_loss(GraphBuilder& builder, const Operator& op, const Nodes& nodes) {
  if (shape_of(builder, nodes[0]) == shape_of(builder, nodes[1])) return builder.apply(op, nodes);
  return builder.apply({"mean", op.attributes}, {call(builder, {"pow"}, {builder.apply({"sub"}, nodes), 2})});
}

NodeId call_cross_entropy(GraphBuilder& builder, const Operator& op, Nodes nodes) {
  const Shape logits = shape_of(builder, nodes[0]);
  const TensorType labels = builder.node(nodes[1]).type;
  if (is_real(labels.dtype) && labels.shape == logits && !logits.empty()) {
    const std::int64_t axis = logits.size() == 1 ? 0 : 1;
    const NodeId logarithms = builder.apply({"log_softmax", {{"axis", axis}}}, {nodes[0]});
    const NodeId rows =
        builder.apply({"sum", {{"axes", axis}}}, {call(builder, {"mul"}, {logarithms, nodes[1]})});
    return builder.apply({"neg"}, {builder.apply({"mean", op.attributes}, {rows})});
  }
  if (logits.size() == 1 && labels.shape.empty())
    nodes = {reshaped(builder, nodes[0], {1, logits[0]}), reshaped(builder, nodes[1], {1})};
  return cross_entropy_of_labels(builder, op, nodes[0], nodes[1]);
}

// A shape with room for all the micro-batches could not be meant for one, so its first axis is cut.
NodeId reshape(GraphBuilder& builder, const Operator& op, NodeId node) {
  const std::int64_t parts = builder.graph().microbatches;
  const auto* const asked = std::get_if<Shape>(find_attribute(op, "shape"));
  if (builder.node(node).timing != Graph::Timing::each_microbatch || asked == nullptr || asked->empty() ||
      asked->front() % parts != 0)
    return builder.apply(op, {node});
  Shape cut = *asked;
  cut[0] /= parts;
  double count = 1;  // A real, because the lengths are not checked yet.
  for (const std::int64_t length : cut) count *= static_cast<double>(length);
  const bool fits = count > 0 && count == static_cast<double>(builder.node(node).type.count());
  return builder.apply(fits ? with_attribute(op, "shape", cut) : op, {node});
}

}  // namespace

NodeId call(GraphBuilder& builder, const Operator& op, const std::vector<NodeOrNumber>& operands) {
  const OperatorDefinition& definition = definition_of(op.name);
  if (op.name == "where" && operands.size() == 3) return where(builder, op, operands);

  const DType dtype = common_dtype(builder, operands, definition.domain);
  const bool takes_number = std::ranges::count(definition.attributes, "left") > 0;
  if (takes_number && operands.size() == 2 && is_node(operands[0]) != is_node(operands[1])) {
    const std::size_t number = is_node(operands[0]) ? 1 : 0;
    return builder.apply(
        with_attribute(op, number == 0 ? "left" : "right", number_for(op, operands[number], dtype)),
        {node_of(builder, operands[1 - number], dtype)});
  }

  Nodes nodes;
  for (const NodeOrNumber& operand : operands)
    nodes.push_back(node_of(builder, operand,
                            definition.domain == Domain::mixed ? dtype_of_operand(builder, operand) : dtype));
  if (op.name == "reshape" && nodes.size() == 1) return reshape(builder, op, nodes[0]);
  if (op.name == "matmul" && nodes.size() == 2) return call_matmul(builder, op, nodes);
  if (op.name == "mse_loss" && nodes.size() == 2) return call_mse_loss(builder, op, nodes);
  if (op.name == "cross_entropy" && nodes.size() == 2) return call_cross_entropy(builder, op, nodes);
  return builder.apply(op, nodes);
}

NodeId cast_to(GraphBuilder& builder, NodeId node, DType dtype) {
  return builder.node(node).type.dtype == dtype ? node : builder.apply(cast_operator(dtype), {node});
}

NodeId layer_norm(GraphBuilder& builder, NodeId x, const LayerNormOptions& options) {
  const Shape shape = shape_of(builder, x);
  const Shape& last = options.shape;
  if (last.empty() || last.size() > shape.size() || !std::equal(last.rbegin(), last.rend(), shape.rbegin()))
    throw InputError(
        fmt::format("`layer_norm`: the shape {} does not end in {}", text_of(shape), text_of(last)));
  NodeId result = call(builder, {"layer_norm", {{"axis", -std::ssize(last)}, {"eps", options.eps}}}, {x});
  for (const auto& [name, node] : {std::pair("mul", options.weight), std::pair("add", options.bias)}) {
    if (!node) continue;
    if (shape_of(builder, *node) != last)
      throw InputError(fmt::format("`layer_norm`: the weight and the bias must have shape {}, not {}",
                                   text_of(last), text_of(shape_of(builder, *node))));
    result = call(builder, {name}, {result, *node});
  }
  return result;
}

}  // namespace rehearse::detail
