// What the interpreter does with values that vary among the instances of a run in lockstep.

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/overloaded.h"
#include "script/builtins.h"
#include "script/interpreter.h"
#include "script/lockstep.h"

namespace rehearse::detail::script {
namespace {

// Whether evaluating it changes nothing. `in` may use up an iterator, and a host's slice may be a view.
bool has_no_effect(const Expression* expression) {
  const auto all = [](auto... parts) { return (has_no_effect(parts) && ...); };
  const auto is_plain_link = [](const auto& link) {
    return link.first != Relation::in && link.first != Relation::not_in && has_no_effect(link.second);
  };
  const auto is_plain_field = [](const Template::Field& field) {
    return has_no_effect(field.value) && (!field.format || has_no_effect(field.format));
  };
  return std::visit(
      Overloaded{[](const Literal&) { return true; }, [](const Name&) { return true; },
                 [&](const Unary& node) { return all(node.operand); },
                 [&](const Not& node) { return all(node.operand); },
                 [&](const Binary& node) { return all(node.left, node.right); },
                 [&](const Logical& node) { return all(node.left, node.right); },
                 [&](const Index& node) { return all(node.container, node.index); },
                 [&](const Conditional& node) { return all(node.condition, node.if_true, node.if_false); },
                 [](const Sequence& node) {
                   return !node.is_list && std::ranges::all_of(node.items, has_no_effect);
                 },
                 [&](const Template& node) { return std::ranges::all_of(node.fields, is_plain_field); },
                 [&](const Comparison& node) {
                   return all(node.first) && std::ranges::all_of(node.links, is_plain_link);
                 },
                 [](const auto&) { return false; }},
      expression->node);
}

bool only_sets_variables(const If& node, std::size_t first_branch, std::vector<const Name*>& variables);

bool only_sets_variables(const Block& block, std::vector<const Name*>& variables) {
  const auto add = [&](const Expression* target) {
    return variables.emplace_back(std::get_if<Name>(&target->node)) != nullptr;
  };
  return std::ranges::all_of(block, [&](const Statement* statement) {
    return std::visit(Overloaded{[&](const Assign& node) {
                                   return has_no_effect(node.value) && std::ranges::all_of(node.targets, add);
                                 },
                                 [&](const Update& node) {
                                   return has_no_effect(node.binary) &&
                                          add(std::get<Binary>(node.binary->node).left);
                                 },
                                 [&](const If& node) { return only_sets_variables(node, 0, variables); },
                                 [](const Jump& node) { return node.flow == Flow::onward; },
                                 [](const auto&) { return false; }},
                      statement->node);
  });
}

bool only_sets_variables(const If& node, std::size_t first_branch, std::vector<const Name*>& variables) {
  for (const auto& [condition, body] : std::span(node.branches).subspan(first_branch)) {
    if (!has_no_effect(condition) || !only_sets_variables(body, variables)) return false;
  }
  return only_sets_variables(node.otherwise, variables);
}

bool is_among(const Native& function, std::span<const Native> functions) {
  return std::ranges::any_of(functions, [&](const Native& other) { return &other == &function; });
}

// On scalars these change nothing, and give a scalar. The method `format` does better by itself.
bool maps_scalars(const Native& function) {
  constexpr std::array<std::string_view, 15> builtins{"range", "len",  "min",    "max", "abs",
                                                      "round", "pow",  "bool",   "int", "float",
                                                      "str",   "repr", "format", "chr", "ord"};
  const std::string_view name = function.signature.name;
  if (is_among(function, builtin_functions())) return std::ranges::count(builtins, name) > 0;
  if (is_among(function, string_methods())) return name != "split" && name != "format";
  return is_among(function, methods_of(std::int64_t{0}));
}

}  // namespace

// Each way is also taken for the instances that do not go there, and for those it may fail. Any trouble is
// therefore put down to that, and the instances part.
void Interpreter::go_both_ways(Value condition, const std::function<void()>& ways) {
  const bool was_on_both_ways = std::exchange(is_on_both_ways_, true);
  try {
    ways();
    is_on_both_ways_ = was_on_both_ways;
    return;
  } catch (const Fault&) {       // NOLINT(bugprone-empty-catch)
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Split&) {       // NOLINT(bugprone-empty-catch)
  }
  require_plain(condition);
  UNREACHABLE();
}

Value Interpreter::evaluate_either(Value condition, const Expression& if_true, const Expression& if_false,
                                   Frame& frame) {
  if (!has_no_effect(&if_true) || !has_no_effect(&if_false)) require_plain(condition);
  Value result;
  go_both_ways(condition, [&] {
    const Value first = evaluate(if_true, frame);
    result = either(condition, first, evaluate(if_false, frame));
  });
  return result;
}

Value Interpreter::evaluate_logical(const Logical& node, Value left, Frame& frame) {
  const Value condition = truth_of(left);
  if (!varies(condition)) return condition.get<bool>() == node.is_or ? left : evaluate(*node.right, frame);
  if (!has_no_effect(node.right)) require_plain(condition);
  Value result;
  go_both_ways(condition, [&] {
    const Value right = evaluate(*node.right, frame);
    result = node.is_or ? either(condition, left, right) : either(condition, right, left);
  });
  return result;
}

[[gnu::noinline]] void Interpreter::execute_either(const If& node, std::size_t branch, Value condition,
                                                   Frame& frame) {
  std::vector<const Name*> variables;
  if (!only_sets_variables(node.branches[branch].second, variables) ||
      !only_sets_variables(node, branch + 1, variables))
    require_plain(condition);
  std::map<Value*, Value> other_way;
  for (const Name* variable : variables) other_way[&slot_of(*variable, frame)] = slot_of(*variable, frame);
  go_both_ways(condition, [&] {
    execute(node.branches[branch].second, frame);
    for (auto& [slot, value] : other_way) std::swap(*slot, value);
    execute_from(node, branch + 1, frame);
    for (const auto& [slot, value] : other_way) *slot = either(condition, value, *slot);
  });
}

[[gnu::noinline]] std::optional<Value> Interpreter::call_for_each_instance(const Native& function,
                                                                           std::size_t base,
                                                                           const CallSite& site) {
  const std::span<const Value> given = std::span(arguments_).subspan(base);
  if (std::ranges::none_of(given, varies) || !std::ranges::all_of(given, is_scalar) ||
      !maps_scalars(function))
    return std::nullopt;
  const std::vector<Value> operands(given.begin(), given.end());
  arguments_.resize(base);
  return lockstep_->map(function.signature.name, operands,
                        [&](std::span<const Value> own) { return call(&function, own, site); });
}

}  // namespace rehearse::detail::script
