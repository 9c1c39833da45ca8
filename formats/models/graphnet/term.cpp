#include "formats/models/graphnet/term.h"

#include <cmath>
#include <limits>
#include <map>

namespace rehearse::detail::graphnet {
namespace {

std::optional<Term> real_named(std::string_view name) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (name == "inf" || name == "-inf") return real_term(name == "inf" ? infinity : -infinity);
  return name == "nan" ? std::optional(real_term(std::nan(""))) : std::nullopt;
}

Term literal_term(script::Value value) {
  if (const auto flag = value.get_if<bool>()) return {Term::Kind::boolean, *flag ? 1 : 0, *flag ? 1.0 : 0.0};
  if (const auto integer = value.get_if<std::int64_t>()) return integer_term(*integer);
  if (const auto real = value.get_if<double>()) return real_term(*real);
  const auto* const string = script::as<const script::String>(value);
  return string ? word_term(std::string(string->text)) : Term{};
}

}  // namespace

std::optional<Term> constant_in(const script::Expression& expression) {
  using namespace script;
  if (const auto* const literal = std::get_if<Literal>(&expression.node)) return literal_term(literal->value);
  if (const auto* const name = std::get_if<Name>(&expression.node)) return real_named(name->text);
  if (const auto* const call = std::get_if<Invocation>(&expression.node)) {
    const auto* const function = std::get_if<Name>(&call->function->node);
    if (!function || function->text != "float" || call->positional.size() != 1) return std::nullopt;
    const std::optional<Term> operand = constant_in(*call->positional[0]);
    if (!operand) return std::nullopt;
    return operand->is_number() ? real_term(operand->real) : real_named(operand->text);
  }
  const auto* const sign = std::get_if<Unary>(&expression.node);
  if (!sign || sign->operation != UnaryOperator::minus) return std::nullopt;
  const std::optional<Term> operand = constant_in(*sign->operand);
  if (!operand || !operand->is_number()) return std::nullopt;
  return operand->is_whole() ? integer_term(-operand->integer) : real_term(-operand->real);
}

std::optional<DType> dtype_for(std::string_view name) {
  using enum DType;
  static const std::map<std::string_view, DType> dtypes{
      {"torch.float32", f32}, {"torch.float", f32},   {"torch.float16", f32}, {"torch.bfloat16", f32},
      {"torch.half", f32},    {"torch.float64", f64}, {"torch.double", f64},  {"torch.int64", i64},
      {"torch.long", i64},    {"torch.int32", i64},   {"torch.int", i64},     {"torch.int16", i64},
      {"torch.int8", i64},    {"torch.uint8", i64},   {"torch.bool", boolean}};
  const auto found = dtypes.find(name);
  return found == dtypes.end() ? std::nullopt : std::optional(found->second);
}

Binding binding_in(const script::Statement& statement) {
  const auto* const assign = std::get_if<script::Assign>(&statement.node);
  if (!assign || assign->targets.size() != 1) return {};
  const auto* const name = std::get_if<script::Name>(&assign->targets[0]->node);
  const auto* const lambda = std::get_if<script::Lambda>(&assign->value->node);
  return name ? Binding{name->text, assign->value, lambda ? lambda->definition : nullptr} : Binding{};
}

}  // namespace rehearse::detail::graphnet
