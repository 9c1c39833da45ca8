#include <algorithm>

#include "base/text.h"
#include "script/builtins.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/interpreter.h"
#include "script/lockstep.h"
#include "script/numbers.h"
#include "script/operators.h"
#include "script/subscript.h"

namespace rehearse::detail::script {

namespace {

// It is one of the six that compare.
bool holds_for_integers(Relation relation, std::int64_t left, std::int64_t right) {
  switch (relation) {
    case Relation::equal:
      return left == right;
    case Relation::not_equal:
      return left != right;
    case Relation::less:
      return left < right;
    case Relation::less_equal:
      return left <= right;
    case Relation::greater:
      return left > right;
    default:
      return left >= right;
  }
}

}  // namespace

// With so many alternatives, `std::visit` goes through a table of functions. So the three commonest are taken
// first, and they check the stack and place their faults themselves.
Value Interpreter::evaluate_node(const Expression& expression, Frame& frame) {
  const Expression::Node& any = expression.node;
  if (const auto* node = std::get_if<Invocation>(&any)) return evaluate(*node, expression.site, frame);
  if (const auto* node = std::get_if<Binary>(&any)) return evaluate(*node, expression.site, frame);
  if (const auto* node = std::get_if<Comparison>(&any)) return evaluate(*node, expression.site, frame);
  return evaluate_any(expression, frame);
}

[[gnu::noinline]] Value Interpreter::evaluate_any(const Expression& expression, Frame& frame) try {
  heap_.budget.check_stack();
  return std::visit([&](const auto& node) { return this->evaluate(node, expression.site, frame); },
                    expression.node);
} catch (const Fault& fault) {
  refuse(expression.site.location, fault);
}

Value Interpreter::truth(const Expression& condition, Frame& frame) try {
  const Value value = evaluate(condition, frame);
  return is<bool>(value) ? value : truth_of(value);
} catch (const Fault& fault) {
  refuse(condition.site.location, fault);
}

Value Interpreter::evaluate(const Literal& node, const CallSite& /*site*/, Frame& /*frame*/) {
  return node.value;
}

Value Interpreter::evaluate(const Name& node, const CallSite& /*site*/, Frame& frame) {
  if (is<Unbound>(slot_of(node, frame))) refuse_unbound(node, frame);
  return slot_of(node, frame);
}

void Interpreter::refuse_unbound(const Name& name, Frame& frame) const {
  std::vector<std::string_view> known;
  const Frame* holder = &frame;
  for (const Scope* scope = name.scope; scope; scope = scope->parent, holder = holder->parent) {
    if (scope->parent && scope->slots.contains(name.text)) {
      fail("the local variable {} is used before it is assigned", ticked(name.text));
    }
    for (const auto& [text, slot] : scope->slots) {
      if (!is<Unbound>(holder->slots[slot])) known.push_back(text);
    }
  }
  if (const auto reason = withheld_.find(name.text); reason != withheld_.end()) throw Fault{reason->second};
  refuse_if_left_out(name.text);
  for (const Variable& variable : variables_) known.emplace_back(variable.name);
  known.insert(known.end(), known_names_.begin(), known_names_.end());
  fail("{} is not defined{}", ticked(name.text), suggestion(name.text, known));
}

Value Interpreter::evaluate(const Template& node, const CallSite& /*site*/, Frame& frame) {
  TextMaker text(heap_);
  for (const Template::Field& field : node.fields) {
    Value value = evaluate(*field.value, frame);
    const Value specification = field.format ? evaluate(*field.format, frame) : None{};
    require_plain(specification);
    if (field.conversion != 0) value = converted(heap_, value, field.conversion == 'r');
    text.add_field(value, field.format ? as<const String>(specification)->text : "");
  }
  return std::move(text).finish();
}

Value Interpreter::evaluate(const Starred& /*node*/, const CallSite& /*site*/, Frame& /*frame*/) {
  fail("`*` unpacks only into a list, a tuple or a call");
}

Value Interpreter::evaluate(const Sequence& node, const CallSite& /*site*/, Frame& frame) {
  Values items(&heap_);
  items.reserve(node.items.size());
  for (const Expression* item : node.items) {
    if (const auto* starred = std::get_if<Starred>(&item->node)) {
      extend(heap_, items, evaluate(*starred->operand, frame));
    } else {
      items.push_back(evaluate(*item, frame));
    }
  }
  return node.is_list ? Value(heap_.list(std::move(items))) : heap_.tuple(std::move(items));
}

Value Interpreter::evaluate(const Mapping& node, const CallSite& /*site*/, Frame& frame) {
  Dict* dict = heap_.make<Dict>(heap_);
  for (const auto& [key, value] : node.entries) {
    if (key) {
      const Value first = evaluate(*key, frame);
      dict->set(first, evaluate(*value, frame));
    } else {
      dict->update(dict_to_spread(*value, frame));
    }
  }
  return dict;
}

Dict* Interpreter::dict_to_spread(const Expression& expression, Frame& frame) {
  const Value value = evaluate(expression, frame);
  if (!is<Dict*>(value)) fail("`**` unpacks a dict, not {}", a_type(value));
  return as<Dict>(value);
}

Value Interpreter::evaluate(const Comprehension& node, const CallSite& /*site*/, Frame& frame) {
  const Value iterable = evaluate(*node.loops[0].iterable, frame);
  Loops loops{&node, make_frame(*node.scope, &frame), std::pmr::vector<Cursor>({Cursor(iterable)}, &heap_)};
  if (node.result == Comprehension::Result::iterator) {
    return make_iterator(heap_, [this, state = std::move(loops)](Value& item) mutable {
      if (!advance(state)) return false;
      item = evaluate(*state.comprehension->element, *state.frame);
      return true;
    });
  }
  require_steps_for(heap_.budget, iterable);
  if (node.result == Comprehension::Result::list) {
    Values items(&heap_);
    while (advance(loops)) items.push_back(evaluate(*node.element, *loops.frame));
    return heap_.list(std::move(items));
  }
  Dict* dict = heap_.make<Dict>(heap_);
  while (advance(loops)) {
    const Value key = evaluate(*node.key, *loops.frame);
    dict->set(key, evaluate(*node.element, *loops.frame));
  }
  return dict;
}

// Binds the next combination of items that passes the conditions, if there is one.
bool Interpreter::advance(Loops& loops) {
  const std::vector<Comprehension::Loop>& clauses = loops.comprehension->loops;
  const auto passes = [&](const Expression* condition) { return is_met(*condition, *loops.frame); };
  while (!loops.cursors.empty()) {
    const std::size_t depth = loops.cursors.size();
    Value item;
    if (!loops.cursors.back().next(heap_, item)) {
      loops.cursors.pop_back();
      continue;
    }
    assign(*clauses[depth - 1].target, item, *loops.frame);
    if (!std::ranges::all_of(clauses[depth - 1].conditions, passes)) continue;
    if (depth == clauses.size()) return true;
    loops.cursors.emplace_back(evaluate(*clauses[depth].iterable, *loops.frame));
  }
  return false;
}

Value Interpreter::evaluate(const Unary& node, const CallSite& site, Frame& frame) {
  return unary(node.operation, evaluate(*node.operand, frame), site);
}

Value Interpreter::evaluate(const Not& node, const CallSite& /*site*/, Frame& frame) {
  const Value met = truth(*node.operand, frame);
  return varies(met) ? either(met, false, true) : !met.get<bool>();
}

[[gnu::flatten, gnu::noinline]] Value Interpreter::evaluate(const Binary& node, const CallSite& site,
                                                            Frame& frame) try {
  heap_.budget.check_stack();
  const Value left = evaluate(*node.left, frame);
  const Value right = evaluate(*node.right, frame);
  if (is<std::int64_t>(left) && is<std::int64_t>(right)) {
    const auto first = left.get<std::int64_t>();
    if (node.operation == BinaryOperator::add) return checked_add(first, right.get<std::int64_t>());
    if (node.operation == BinaryOperator::subtract) return checked_subtract(first, right.get<std::int64_t>());
  }
  return binary(heap_, node.operation, left, right, site);
} catch (const Fault& fault) {
  refuse(site.location, fault);
}

Value Interpreter::evaluate(const Logical& node, const CallSite& /*site*/, Frame& frame) {
  const Value left = evaluate(*node.left, frame);
  if (varies(left)) return evaluate_logical(node, left, frame);
  return is_true(left) == node.is_or ? left : evaluate(*node.right, frame);
}

[[gnu::flatten, gnu::noinline]] Value Interpreter::evaluate(const Comparison& node, const CallSite& site,
                                                            Frame& frame) try {
  heap_.budget.check_stack();
  const Value left = evaluate(*node.first, frame);
  const Value right = evaluate(*node.links[0].second, frame);
  const Relation relation = node.links[0].first;
  if (is<std::int64_t>(left) && is<std::int64_t>(right) && relation < Relation::in && node.links.size() == 1)
    return holds_for_integers(relation, left.get<std::int64_t>(), right.get<std::int64_t>());
  return follow_links(node, left, right, site, frame);
} catch (const Fault& fault) {
  refuse(site.location, fault);
}

// `left` and `right` are the first link's.
[[gnu::noinline]] Value Interpreter::follow_links(const Comparison& node, Value left, Value right,
                                                  const CallSite& site, Frame& frame) {
  for (const auto& [relation, operand] : node.links) {
    if (operand != node.links[0].second) right = evaluate(*operand, frame);
    if (node.links.size() == 1 && (is<Object*>(left) || is<Object*>(right))) {
      if (const auto result = compared_by_object(*this, relation, left, right, site)) return *result;
    }
    if (varies(left) || varies(right)) {
      const Value answer = holds_for_each_instance(heap_, relation, left, right);
      if (operand == node.links.back().second) return answer;
      if (!is_true(answer)) return false;
    } else if (!holds(heap_, relation, left, right)) {
      return false;
    }
    left = right;
  }
  return true;
}

Value Interpreter::evaluate(const Conditional& node, const CallSite& /*site*/, Frame& frame) {
  const Value met = truth(*node.condition, frame);
  if (varies(met)) return evaluate_either(met, *node.if_true, *node.if_false, frame);
  return evaluate(met.get<bool>() ? *node.if_true : *node.if_false, frame);
}

Value Interpreter::evaluate(const Index& node, const CallSite& site, Frame& frame) {
  const Value container = evaluate(*node.container, frame);
  const Value index = evaluate(*node.index, frame);
  if (const auto item = ask_object(*this, container, "__getitem__", index, site)) return *item;
  return item_at(heap_, container, index);
}

Value Interpreter::evaluate(const Slice& node, const CallSite& site, Frame& frame) {
  if (!node.sequence) return heap_.make<SliceObject>(bounds_of(node, frame));
  const Value sequence = evaluate(*node.sequence, frame);
  return slice_of(heap_, sequence, bounds_of(node, frame), site);
}

Bounds Interpreter::bounds_of(const Slice& node, Frame& frame) {
  const auto bound = [&](std::size_t i) {
    return node.bounds[i] ? evaluate(*node.bounds[i], frame) : None{};
  };
  return {bound(0), bound(1), bound(2)};
}

}  // namespace rehearse::detail::script
