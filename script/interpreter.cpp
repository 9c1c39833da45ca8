#include "script/interpreter.h"

#include <algorithm>

#include "base/error.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "script/builtins.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/lockstep.h"
#include "script/operators.h"

namespace rehearse::detail::script {

Interpreter::Interpreter(const Script& script, Heap& heap)
    : script_(script), heap_(heap), initial_globals_(script.scopes.front().slots.size()) {
  for (const Native& function : builtin_functions()) define(function);
}

void Interpreter::define(const Native& function) {
  known_names_.push_back(function.signature.name);
  const auto& slots = script_.scopes.front().slots;
  if (const auto used = slots.find(function.signature.name); used != slots.end()) {
    initial_globals_[used->second] = &function;
  }
}

Value Interpreter::run(std::span<const Variable> variables) {
  lockstep_ = nullptr;
  return run_with(variables, {}, {});
}

Value Interpreter::run(std::span<const Variable> variables, Lockstep& lockstep, std::string_view name,
                       Value value) {
  lockstep_ = &lockstep;
  return run_with(variables, name, value);
}

Value Interpreter::run_with(std::span<const Variable> variables, std::string_view name, Value value) {
  heap_.clear();
  arguments_.clear();
  keywords_.clear();
  is_on_both_ways_ = false;
  variables_ = variables;
  returned_ = None{};
  try {
    const Scope& scope = script_.scopes.front();
    Frame& globals = *make_frame(scope, nullptr);
    std::ranges::copy(initial_globals_, globals.slots.begin());
    heap_.budget.spend(variables.size());
    for (const Variable& variable : variables) {
      const auto used = scope.slots.find(variable.name);
      if (used != scope.slots.end()) globals.slots[used->second] = value_of(variable.value);
    }
    if (const auto used = scope.slots.find(name); used != scope.slots.end())
      globals.slots[used->second] = value;
    running_frames_ = {&globals};
    execute(script_.body, globals);
  } catch (const Fault& fault) {
    refuse(script_.body.empty() ? Location{} : script_.body.front()->location, fault);
  }
  return returned_;
}

Value Interpreter::value_of(const Constant& constant) {
  heap_.budget.check_stack();
  return std::visit(
      Overloaded{[](std::monostate) -> Value { return None{}; }, [](auto number) -> Value { return number; },
                 [&](const std::string& text) -> Value { return heap_.string(text); },
                 [&](const std::vector<Constant>& constants) -> Value {
                   Values items(&heap_);
                   items.reserve(constants.size());
                   for (const Constant& item : constants) items.push_back(value_of(item));
                   return heap_.list(std::move(items));
                 },
                 [&](const std::vector<Constant::Entry>& entries) -> Value {
                   Dict* dict = heap_.make<Dict>(heap_);
                   for (const auto& [key, value] : entries) dict->set(value_of(key), value_of(value));
                   return dict;
                 }},
      constant.value);
}

Frame* Interpreter::make_frame(const Scope& scope, Frame* parent) {
  return heap_.make<Frame>(parent, Values(scope.slots.size(), &heap_));
}

[[gnu::noinline]] void Interpreter::refuse(Location location, const Fault& fault) const {
  throw InputError(place_of(location), fault.cause);
}

[[gnu::flatten, gnu::noinline]] Flow Interpreter::execute(const Block& block, Frame& frame) {
  for (const Statement* statement : block) {
    try {
      heap_.budget.spend(1);
      heap_.budget.check_stack();
      const Flow flow = execute(*statement, frame);
      if (flow != Flow::onward) return flow;
    } catch (const Fault& fault) {
      refuse(statement->location, fault);
    } catch (Split& split) {
      if (split.location.line == 0) split.location = statement->location;
      throw;
    }
  }
  return Flow::onward;
}

Flow Interpreter::execute(const Statement& statement, Frame& frame) {
  if (const auto* node = std::get_if<Assign>(&statement.node); node && !watcher_)
    return execute(*node, frame);
  if (const auto* node = std::get_if<If>(&statement.node)) return execute(*node, frame);
  return execute_any(statement, frame);
}

[[gnu::noinline]] Flow Interpreter::execute_any(const Statement& statement, Frame& frame) {
  const bool is_watched = watcher_ && (std::holds_alternative<Assign>(statement.node) ||
                                       std::holds_alternative<Update>(statement.node));
  if (is_watched) watcher_->begin();
  const Flow flow = std::visit([&](const auto& node) { return this->execute(node, frame); }, statement.node);
  if (is_watched) watcher_->end(statement.location);
  return flow;
}

Flow Interpreter::execute(const Assign& node, Frame& frame) {
  const Value value = evaluate(*node.value, frame);
  for (const Expression* target : node.targets) assign(*target, value, frame);
  return Flow::onward;
}

// The parts of the target are evaluated once, and before the right side.
Flow Interpreter::execute(const Update& node, Frame& frame) {
  const auto& binary = std::get<Binary>(node.binary->node);
  const auto updated = [&](Value old) {
    if (is_on_both_ways_ && !is_scalar(old)) fail("this would change {} for all instances", a_type(old));
    return binary_in_place(heap_, binary.operation, old, evaluate(*binary.right, frame), node.binary->site);
  };
  if (const auto* item = std::get_if<Index>(&binary.left->node)) {
    const Value container = evaluate(*item->container, frame);
    const Value index = evaluate(*item->index, frame);
    set_item(container, index, updated(item_at(heap_, container, index)));
  } else if (const auto* slice = std::get_if<Slice>(&binary.left->node)) {
    const Value sequence = evaluate(*slice->sequence, frame);
    const Bounds bounds = bounds_of(*slice, frame);
    set_slice(heap_, sequence, bounds, updated(slice_of(heap_, sequence, bounds, binary.left->site)));
  } else {
    assign(*binary.left, updated(evaluate(*binary.left, frame)), frame);
  }
  return Flow::onward;
}

Flow Interpreter::execute_from(const If& node, std::size_t first_branch, Frame& frame) {
  for (std::size_t branch = first_branch; branch < node.branches.size(); ++branch) {
    const Value met = truth(*node.branches[branch].first, frame);
    if (varies(met)) {
      execute_either(node, branch, met, frame);
      return Flow::onward;
    }
    if (met.get<bool>()) return execute(node.branches[branch].second, frame);
  }
  return node.otherwise.empty() ? Flow::onward : execute(node.otherwise, frame);
}

Flow Interpreter::execute(const For& node, Frame& frame) {
  const Value iterable = evaluate(*node.iterable, frame);
  if (!node.can_end_early) require_steps_for(heap_.budget, iterable);
  Cursor cursor(iterable);
  for (Value item; cursor.next(heap_, item);) {
    assign(*node.target, item, frame);
    const Flow flow = execute(node.body, frame);
    if (flow == Flow::leave_loop) return Flow::onward;
    if (flow == Flow::leave_function) return flow;
  }
  return execute(node.otherwise, frame);
}

Flow Interpreter::execute(const With& node, Frame& frame) {
  std::vector<Object*> entered;
  for (const auto& [manager, target] : node.items) {
    const Value value = evaluate(*manager, frame);
    const auto result = is<Object*>(value) ? as<Object>(value)->enter() : std::nullopt;
    if (!result) fail("`with` does not apply to {}", a_type(value));
    entered.push_back(as<Object>(value));
    if (target) assign(*target, *result, frame);
  }
  const Flow flow = execute(node.body, frame);
  for (; !entered.empty(); entered.pop_back()) entered.back()->exit();
  return flow;
}

Flow Interpreter::execute(const Assert& node, Frame& frame) {
  if (is_met(*node.condition, frame)) return Flow::onward;
  if (!node.message) fail("the assertion failed");
  const Value message = evaluate(*node.message, frame);
  const auto* string = as<const String>(message);
  fail("the assertion failed: {}", string ? std::string(string->text) : shown(heap_, message));
}

Flow Interpreter::execute(const Return& node, Frame& frame) {
  returned_ = node.value ? evaluate(*node.value, frame) : None{};
  return Flow::leave_function;
}

void Interpreter::assign(const Expression& target, Value value, Frame& frame) {
  heap_.budget.spend(1);
  if (const auto* name = std::get_if<Name>(&target.node)) {
    slot_of(*name, frame) = value;
  } else {
    assign_to_parts(target, value, frame);
  }
}

[[gnu::noinline]] void Interpreter::assign_to_parts(const Expression& target, Value value, Frame& frame) {
  if (const auto* item = std::get_if<Index>(&target.node)) {
    const Value container = evaluate(*item->container, frame);
    set_item(container, evaluate(*item->index, frame), value);
  } else if (const auto* slice = std::get_if<Slice>(&target.node)) {
    const Value sequence = evaluate(*slice->sequence, frame);
    set_slice(heap_, sequence, bounds_of(*slice, frame), value);
  } else {
    unpack(std::get<Sequence>(target.node), value, frame);
  }
}

void Interpreter::unpack(const Sequence& targets, Value value, Frame& frame) {
  heap_.budget.check_stack();
  // A list is copied, because a target may be one of its own items.
  const Values& items =
      is<const Tuple*>(value) ? *items_of(value) : heap_.tuple(collect(heap_, value))->items;
  const auto is_starred = [](const Expression* target) {
    return std::holds_alternative<Starred>(target->node);
  };
  const bool has_star = std::ranges::any_of(targets.items, is_starred);
  const std::size_t needed = targets.items.size() - (has_star ? 1 : 0);
  if (has_star ? items.size() < needed : items.size() != needed) {
    fail("expected {}{} to unpack, but got {}", has_star ? "at least " : "", counted(needed, "value"),
         items.size());
  }
  auto next = items.begin();
  for (const Expression* target : targets.items) {
    if (const auto* starred = std::get_if<Starred>(&target->node)) {
      const auto first = std::exchange(next, next + static_cast<std::ptrdiff_t>(items.size() - needed));
      assign(*starred->operand, heap_.list(Values(first, next, &heap_)), frame);
    } else {
      assign(*target, *next++, frame);
    }
  }
}

}  // namespace rehearse::detail::script
