#include "graph/operators.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "base/text.h"
#include "graph/operators/families.h"
#include "graph/user_operators.h"
#include "graph/widening.h"

namespace rehearse::detail {
namespace {

using Domain = OperatorDefinition::Domain;

struct Registry {
  Registry() {
    for (const auto family : operator_families)
      for (OperatorDefinition& definition : family()) add(std::move(definition));
    for (const auto& [name, definition] : definitions) built_in.insert(name);
  }

  void add(OperatorDefinition definition) {
    const std::string name = definition.name;
    if (name.empty() || !definition.type || !definition.kernel)
      throw InputError(fmt::format("the operator {} needs a name, a shape rule and a kernel", ticked(name)));
    const std::scoped_lock lock(mutex);
    if (!definitions.emplace(name, std::move(definition)).second)
      throw InputError(fmt::format("there is already an operator named {}", ticked(name)));
  }

  std::mutex mutex;
  std::map<std::string, OperatorDefinition, std::less<>> definitions;
  std::set<std::string_view> built_in;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

void check_arity(OperatorDefinition::Arity arity, std::size_t given) {
  if (given >= arity.least && given <= arity.most) return;
  const bool too_few = given < arity.least;
  const std::string_view bound = arity.least == arity.most ? "" : too_few ? "at least " : "at most ";
  throw InputError(fmt::format("it takes {}{}, not {}", bound,
                               counted(too_few ? arity.least : arity.most, "tensor"), given));
}

void check_attributes(const OperatorDefinition& definition, const Operator& op) {
  for (const auto& [name, value] : op.attributes) {
    // It equals nothing, not even itself, so operators could no longer be told apart.
    if (const auto* number = std::get_if<double>(&value); number && std::isnan(*number))
      throw InputError(fmt::format("{} must not be NaN", ticked(name)));
    if (std::ranges::find(definition.attributes, name) != definition.attributes.end()) continue;
    const std::vector<std::string_view> known(definition.attributes.begin(), definition.attributes.end());
    throw InputError(fmt::format("it has no attribute {}{}", ticked(name), suggestion(name, known)));
  }
}

void check_domain(Domain domain, OperandTypes operands) {
  if (domain == Domain::mixed) return;
  for (const TensorType& operand : operands) {
    if (operand.dtype != operands[0].dtype)
      throw InputError(fmt::format("its operands must share a dtype, but are {} and {}",
                                   name_of(operands[0].dtype), name_of(operand.dtype)));
    if (domain == Domain::reals && !is_real(operand.dtype))
      throw InputError(fmt::format("it takes real numbers, not {}", name_of(operand.dtype)));
    if (domain == Domain::numbers && operand.dtype == DType::boolean)
      throw InputError("it takes numbers, not bool");
  }
}

TensorType type_by_rule(const OperatorDefinition& definition, const Operator& op, OperandTypes operands) {
  const auto half = std::ranges::find_if(operands, is_half, &TensorType::dtype);
  if (half == operands.end()) return definition.type(op, operands);
  std::vector<TensorType> wide(operands.begin(), operands.end());
  for (TensorType& operand : wide) operand.dtype = widened(operand.dtype);
  TensorType result = definition.type(op, wide);
  const bool reals_agree = std::ranges::all_of(
      operands, [&](DType dtype) { return dtype == half->dtype || !is_real(dtype); }, &TensorType::dtype);
  if (result.dtype == DType::f32 && reals_agree && !op.attributes.contains("dtype"))
    result.dtype = half->dtype;
  return result;
}

}  // namespace

void OperatorDefinition::evaluate(const Operator& op, Operands operands, Tensor& result) const {
  if (result.empty()) return;
  compute_widened(operands, result, [&](Operands wide, Tensor& unrounded) { kernel(op, wide, unrounded); });
}

const OperatorDefinition& definition_of(std::string_view name) {
  {
    const std::scoped_lock lock(registry().mutex);
    const auto found = registry().definitions.find(name);
    if (found != registry().definitions.end()) return found->second;
  }
  const std::string nearest = suggestion(name, operator_names());
  throw InputError(fmt::format(
      "unknown operator {}{}", ticked(name),
      nearest.empty() ? "; one that is defined in C++ is known only to the program that defines it"
                      : nearest));
}

std::vector<std::string_view> operator_names() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string_view> names;
  names.reserve(registry().definitions.size());
  for (const auto& [name, definition] : registry().definitions) names.push_back(name);
  return names;
}

std::vector<std::string_view> user_operator_names() {
  std::vector<std::string_view> names = operator_names();
  std::erase_if(names, [](std::string_view name) { return registry().built_in.contains(name); });
  return names;
}

void register_operator(OperatorDefinition definition) { registry().add(std::move(definition)); }

Operator cast_operator(DType dtype) { return {"cast", {{"dtype", std::string(name_of(dtype))}}}; }

TensorType result_type(const Operator& op, OperandTypes operands) {
  const OperatorDefinition& definition = definition_of(op.name);
  try {
    check_arity(definition.arity, operands.size());
    check_attributes(definition, op);
    for (const TensorType& operand : operands) check_type(operand);
    check_domain(definition.domain, operands);
    TensorType result = type_by_rule(definition, op, operands);
    check_type(result);
    return result;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", ticked(op.name), error.cause()));
  }
}

void evaluate(const Operator& op, Operands operands, Tensor& result) {
  definition_of(op.name).evaluate(op, operands, result);
}

Tensor evaluated(const Operator& op, std::span<const Tensor> operands) {
  std::vector<TensorType> types;
  std::vector<const Tensor*> pointers;
  for (const Tensor& operand : operands) {
    types.push_back(operand.type());
    pointers.push_back(&operand);
  }
  Tensor result(result_type(op, types));
  evaluate(op, pointers, result);
  return result;
}

}  // namespace rehearse::detail
