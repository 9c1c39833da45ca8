#include <algorithm>

#include "formats/scenario/graph/host.h"
#include "graph/operators.h"
#include "graph/user_operators.h"
#include "script/builtins.h"

namespace rehearse::detail::graph_script {
namespace {

using script::BinaryOperator;
using script::is;

// A function whose first parameters are an operator's operands, and whose others are its attributes.
struct Declared {
  std::string_view declaration;
  std::size_t operand_count = 1;
  std::vector<std::string_view> attributes;
};

const std::vector<Declared>& declared_operators() {
  static const std::vector<Declared> table{
      {"add(a, b)", 2},
      {"sub(a, b)", 2},
      {"mul(a, b)", 2},
      {"div(a, b)", 2},
      {"pow(a|base, b|exp)", 2},
      {"eq(a, b)", 2},
      {"ne(a, b)", 2},
      {"lt(a, b)", 2},
      {"le(a, b)", 2},
      {"gt(a, b)", 2},
      {"ge(a, b)", 2},
      {"neg(x)"},
      {"detach(x)"},
      {"abs(x)"},
      {"relu(x)"},
      {"exp(x)"},
      {"log(x)"},
      {"sqrt(x)"},
      {"rsqrt(x)"},
      {"tanh(x)"},
      {"sigmoid(x)"},
      {"silu(x)"},
      {"gelu(x)"},
      {"erf(x)"},
      {"sin(x)"},
      {"cos(x)"},
      {"floor(x)"},
      {"amax(x, axis|dim, keepdims|keepdim=)", 1, {"axis", "keepdims"}},
      {"topk_indices(x, k, axis|dim=, largest=)", 1, {"k", "axis", "largest"}},
      {"cumsum(x, axis|dim=, *, reverse=)", 1, {"axis", "reverse"}},
      {"cast(x, dtype)", 1, {"dtype"}},
      {"full_like(x, value|fill_value, dtype=)", 1, {"value", "dtype"}},
      {"where(condition, a, b)", 3},
      {"matmul(a, b, *, transpose_a=, transpose_b=)", 2, {"transpose_a", "transpose_b"}},
      {"sum(x, axis|axes|dim|start=, keepdims|keepdim=)", 1, {"axes", "keepdims"}},
      {"mean(x, axis|axes|dim=, keepdims|keepdim=)", 1, {"axes", "keepdims"}},
      {"softmax(x, axis|dim=)", 1, {"axis"}},
      {"log_softmax(x, axis|dim=)", 1, {"axis"}},
      {"reshape(x, shape)", 1, {"shape"}},
      {"expand(x, shape)", 1, {"shape"}},
      {"permute(x, axes|dims=)", 1, {"axes"}},
      {"slice(x, axis|dim=, start=, stop=, step=)", 1, {"axis", "start", "stop", "step"}},
      {"unfold(x, size, strides=, dilations=, pads=, fill=)",
       1,
       {"size", "strides", "dilations", "pads", "fill"}},
      {"embedding(indices|input, table|weight)", 2},
      {"mse_loss(input, target)", 2},
      {"cross_entropy(logits|input, labels|target, *, ignore_index=)", 2, {"ignore_index"}}};
  return table;
}

// "name(operand 1, operand 2, attribute=)"
std::string declaration_of(const OperatorDefinition& definition) {
  std::string parameters;
  for (std::size_t i = 1; i <= definition.arity.least; ++i) parameters += fmt::format("operand {}, ", i);
  for (const std::string& attribute : definition.attributes) parameters += attribute + "=, ";
  return fmt::format("{}({})", definition.name, parameters.substr(0, parameters.rfind(',')));
}

Attribute attribute_at(const Call& call, std::size_t parameter) {
  const Value value = call[parameter];
  if (const std::optional<std::int64_t> integer = script::as_integer(value)) return *integer;
  if (is<double>(value)) return value.get<double>();
  if (is<const script::String*>(value)) return std::string(call.text(parameter));
  return integers_at(call, parameter);
}

bool is_boolean(const GraphBuilder& builder, const NodeOrNumber& operand) {
  const auto* const node = std::get_if<NodeId>(&operand);
  return node != nullptr ? builder.node(*node).type.dtype == DType::boolean
                         : std::holds_alternative<bool>(operand);
}

const char* operator_for(BinaryOperator operation, bool are_boolean) {
  switch (operation) {
    case BinaryOperator::bit_and:
      return are_boolean ? "mul" : nullptr;
    case BinaryOperator::bit_or:
      return are_boolean ? "add" : nullptr;
    case BinaryOperator::bit_xor:
      return are_boolean ? "ne" : nullptr;
    case BinaryOperator::add:
      return "add";
    case BinaryOperator::subtract:
      return "sub";
    case BinaryOperator::multiply:
      return "mul";
    case BinaryOperator::divide:
      return "div";
    case BinaryOperator::power:
      return "pow";
    case BinaryOperator::matmul:
      return "matmul";
    default:
      return nullptr;
  }
}

}  // namespace

void Host::define_operators() {
  for (const Declared& declared : declared_operators()) {
    define_method(declared.declaration, [this, &declared](const Call& call) {
      return apply_declared(call, declared.operand_count, declared.attributes);
    });
  }
  for (const std::string_view name : user_operator_names()) {
    const OperatorDefinition& definition = definition_of(name);
    // A signature points into its declaration, so the function keeps that.
    const auto declaration = std::make_shared<const std::string>(declaration_of(definition));
    const std::vector<std::string_view> attributes(definition.attributes.begin(),
                                                   definition.attributes.end());
    define_method(*declaration, [this, declaration, attributes, count = definition.arity.least](
                                    const Call& call) { return apply_declared(call, count, attributes); });
  }
  // The interpreter looks for a comparison under Python's name for it.
  for (const std::string_view name : {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"})
    methods_[name] = methods_.at(name.substr(2, 2));
}

void Host::define_method(std::string_view declaration, Function function) {
  const script::Native& native = define(declaration, std::move(function));
  methods_[native.signature.name] = &native;
}

std::optional<NodeOrNumber> Host::operand_of(Value value) {
  if (const auto* const object = script::as_object<TensorObject>(value)) return object->node;
  if (is<bool>(value)) return value.get<bool>();
  if (is<std::int64_t>(value)) return value.get<std::int64_t>();
  if (is<double>(value)) return value.get<double>();
  return std::nullopt;
}

NodeOrNumber Host::operand_at(const Call& call, std::size_t parameter) {
  const std::optional<NodeOrNumber> operand = operand_of(call[parameter]);
  if (!operand) call.refuse(parameter, "a tensor or a number");
  return *operand;
}

Value Host::apply_declared(const Call& call, std::size_t operand_count,
                           std::span<const std::string_view> attributes) {
  std::vector<Value> given;
  for (std::size_t i = 0; i < operand_count + attributes.size(); ++i)
    if (call.is_given(i)) given.push_back(call[i]);
  // Without a tensor, `sum`, `abs` and `pow` are still Python's.
  const auto builtins = script::builtin_functions();
  const auto builtin = std::ranges::find(builtins, call.function_name(),
                                         [](const script::Native& native) { return native.signature.name; });
  if (builtin != builtins.end() &&
      std::none_of(given.begin(), given.begin() + static_cast<std::ptrdiff_t>(operand_count),
                   script::as_object<TensorObject>)) {
    return interpreter_.call(&*builtin, given, call.site);
  }

  Operator op{std::string(call.function_name())};
  std::vector<NodeOrNumber> operands;
  for (std::size_t i = 0; i < operand_count; ++i) operands.push_back(operand_at(call, i));
  for (std::size_t i = 0; i < attributes.size(); ++i)
    if (call.has(operand_count + i))
      op.attributes.emplace(attributes[i], attribute_at(call, operand_count + i));
  return apply(op, operands);
}

std::optional<Value> Host::TensorObject::binary(BinaryOperator operation, Value left, Value right,
                                                const script::CallSite& site) {
  const std::optional<NodeOrNumber> a = operand_of(left);
  const std::optional<NodeOrNumber> b = operand_of(right);
  if (!a || !b) return std::nullopt;
  const char* const op =
      operator_for(operation, is_boolean(host.builder_, *a) && is_boolean(host.builder_, *b));
  if (op == nullptr) return std::nullopt;
  return host.at(site, [&] { return host.apply({op}, {*a, *b}); });
}

std::optional<Value> Host::TensorObject::unary(script::UnaryOperator operation,
                                               const script::CallSite& site) {
  if (operation == script::UnaryOperator::plus) return this;
  if (operation == script::UnaryOperator::minus)
    return host.at(site, [&] { return host.apply({"neg"}, {node}); });
  if (!is_boolean(host.builder_, node)) return std::nullopt;
  return host.at(site, [&] { return host.apply({"eq"}, {node, false}); });
}

std::optional<Value> Host::TensorObject::attribute(std::string_view attribute_name) {
  const TensorType& type = host.builder_.node(node).type;
  if (attribute_name == "shape")
    return host.heap_.tuple(script::Values(type.shape.begin(), type.shape.end(), &host.heap_));
  if (attribute_name == "ndim") return std::int64_t{std::ssize(type.shape)};
  if (attribute_name == "dtype") return host.heap_.string(name_of(type.dtype));
  const auto method = host.methods_.find(attribute_name);
  if (method == host.methods_.end()) return std::nullopt;
  return host.heap_.make<script::Method>(method->second, this);
}

}  // namespace rehearse::detail::graph_script
