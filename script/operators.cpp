#include "script/operators.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/id.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/lockstep.h"
#include "script/numbers.h"
#include "script/sequences.h"

namespace rehearse::detail::script {
namespace {

Value with_type_of(Heap& heap, Value model, Values items) {
  return is<List*>(model) ? Value(heap.list(std::move(items))) : heap.tuple(std::move(items));
}

// Of characters or of values.
template <class Result, class Items>
Result joined(Heap& heap, const Items& first, const Items& second) {
  Result result(&heap);
  result.reserve(first.size() + second.size());
  result.insert(result.end(), first.begin(), first.end());
  result.insert(result.end(), second.begin(), second.end());
  return result;
}

template <class Result, class Items>
Result repeated(Heap& heap, const Items& items, std::int64_t times) {
  Result result(&heap);
  const auto size =
      static_cast<std::size_t>(checked_multiply(std::ssize(items), std::max<std::int64_t>(times, 0)));
  result.reserve(std::min(size, result.max_size()));
  while (result.size() < size) result.insert(result.end(), items.begin(), items.end());
  return result;
}

std::optional<Value> concatenate(Heap& heap, Value left, Value right) {
  if (left.index() != right.index()) return std::nullopt;
  if (const Values* items = items_of(left)) {
    return with_type_of(heap, left, joined<Values>(heap, *items, *items_of(right)));
  }
  const auto* string = as<const String>(left);
  if (!string) return std::nullopt;
  return heap.string(joined<Text>(heap, string->text, as<const String>(right)->text));
}

std::optional<Value> repeat(Heap& heap, Value sequence, Value times) {
  if (as_integer(sequence)) std::swap(sequence, times);
  const auto count = as_integer(times);
  if (!count) return std::nullopt;
  if (const Values* items = items_of(sequence)) {
    return with_type_of(heap, sequence, repeated<Values>(heap, *items, *count));
  }
  const auto* string = as<const String>(sequence);
  if (!string) return std::nullopt;
  return heap.string(repeated<Text>(heap, string->text, *count));
}

std::optional<Value> number_operation(BinaryOperator operation, Value left, Value right) {
  const auto first = as_integer(left);
  const auto second = as_integer(right);
  if (!first || !second) return float_operation(operation, *as_number(left), *as_number(right));
  const std::optional<Value> result = integer_operation(operation, *first, *second);
  const bool stays_bool = is<bool>(left) && is<bool>(right) && operation <= BinaryOperator::bit_and;
  return stays_bool ? is_true(*result) : result;
}

[[gnu::noinline]] std::optional<Value> any_operation(Heap& heap, BinaryOperator operation, Value left,
                                                     Value right, const CallSite& site) {
  if (as_number(left) && as_number(right)) return number_operation(operation, left, right);
  if (const auto* pattern = as<const String>(left); pattern && operation == BinaryOperator::modulo) {
    return percent_format(heap, pattern->text, right);
  }
  if ((varies(left) || varies(right)) && is_scalar(left) && is_scalar(right)) {
    return for_each_instance(
        binary_symbols[index(operation)], {left, right},
        [&](std::span<const Value> own) { return binary(heap, operation, own[0], own[1], site); });
  }
  for (Object* object : {as<Object>(left), as<Object>(right)}) {
    if (object) return object->binary(operation, left, right, site);
  }
  if (operation == BinaryOperator::add) return concatenate(heap, left, right);
  if (operation == BinaryOperator::multiply) return repeat(heap, left, right);
  if (operation != BinaryOperator::bit_or || !is<Dict*>(left) || !is<Dict*>(right)) return std::nullopt;
  Dict* both = heap.make<Dict>(heap);
  both->update(left);
  both->update(right);
  return both;
}

bool is_handle(Value value) { return is<Object*>(value) && as<Object>(value)->is_handle(); }

std::partial_ordering order_of(Budget& budget, Value left, Value right) {
  const auto first = left.get_if<std::int64_t>();
  const auto second = right.get_if<std::int64_t>();
  return first && second ? *first <=> *second : compare(budget, left, right);
}

}  // namespace

Value binary(Heap& heap, BinaryOperator operation, Value left, Value right, const CallSite& site) {
  if (is<std::int64_t>(left) && is<std::int64_t>(right)) {
    if (const auto result = integer_operation(operation, left.get<std::int64_t>(), right.get<std::int64_t>()))
      return *result;
  }
  if (const auto result = any_operation(heap, operation, left, right, site)) return *result;
  fail("`{}` does not apply to {} and {}", binary_symbols[index(operation)], a_type(left), a_type(right));
}

Value binary_in_place(Heap& heap, BinaryOperator operation, Value left, Value right, const CallSite& site) {
  List* list = as<List>(left);
  if (list && operation == BinaryOperator::add) {
    extend(heap, list->items, right);
  } else if (list && operation == BinaryOperator::multiply && as_integer(right)) {
    list->items = repeated<Values>(heap, list->items, *as_integer(right));
  } else if (is<Dict*>(left) && operation == BinaryOperator::bit_or) {
    as<Dict>(left)->update(right);
  } else {
    return binary(heap, operation, left, right, site);
  }
  return left;
}

Value unary(UnaryOperator operation, Value operand, const CallSite& site) {
  if (const auto integer = as_integer(operand)) {
    if (operation == UnaryOperator::minus) return checked_subtract(0, *integer);
    return operation == UnaryOperator::plus ? *integer : ~*integer;
  }
  if (const auto number = as_number(operand); number && operation != UnaryOperator::invert) {
    return operation == UnaryOperator::plus ? *number : -*number;
  }
  if (varies(operand)) {
    return for_each_instance(unary_symbols[index(operation)], {operand},
                             [&](std::span<const Value> own) { return unary(operation, own[0], site); });
  }
  if (auto* object = as<Object>(operand)) {
    if (const auto result = object->unary(operation, site)) return *result;
  }
  fail("`{}` does not apply to {}", unary_symbols[index(operation)], a_type(operand));
}

bool holds(Heap& heap, Relation relation, Value left, Value right) {
  switch (relation) {
    case Relation::equal:
    case Relation::not_equal:
      if (is<std::int64_t>(left) && is<std::int64_t>(right))
        return (left == right) == (relation == Relation::equal);
      // A handle is never equal to a number, so the script meant something else.
      if ((is_handle(left) && as_number(right)) || (as_number(left) && is_handle(right))) {
        fail("a script cannot compare {} with {}", a_type(left), a_type(right));
      }
      return equal(heap.budget, left, right) == (relation == Relation::equal);
    case Relation::less:
      return std::is_lt(order_of(heap.budget, left, right));
    case Relation::less_equal:
      return std::is_lteq(order_of(heap.budget, left, right));
    case Relation::greater:
      return std::is_gt(order_of(heap.budget, left, right));
    case Relation::greater_equal:
      return std::is_gteq(order_of(heap.budget, left, right));
    case Relation::in:
    case Relation::not_in:
      return contains(heap, right, left) == (relation == Relation::in);
    case Relation::is:
    case Relation::is_not:
      return identical(left, right) == (relation == Relation::is);
  }
  UNREACHABLE();
}

Value holds_for_each_instance(Heap& heap, Relation relation, Value left, Value right) {
  const Values* items = items_of(right);
  // No key of a dict varies.
  const bool has_keys =
      is<Dict*>(right) || (is<const View*>(right) && as<const View>(right)->part == View::Part::keys);
  const bool is_fixed = items ? std::ranges::none_of(*items, varies) : has_keys || is_scalar(right);
  if (!is_scalar(left) || !is_fixed || relation >= Relation::is) return holds(heap, relation, left, right);
  constexpr std::array<std::string_view, 8> symbols{"==", "!=", "<", "<=", ">", ">=", "in", "not in"};
  return for_each_instance(symbols[index(relation)], {left, right},
                           [&](std::span<const Value> own) { return holds(heap, relation, own[0], own[1]); });
}

}  // namespace rehearse::detail::script
