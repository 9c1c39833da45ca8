#include "script/builtins.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/interpreter.h"
#include "script/lockstep.h"
#include "script/numbers.h"
#include "script/operators.h"

namespace rehearse::detail::script {
namespace {

Value key_of(const Call& call, std::size_t key_parameter, Value item) {
  return call.has(key_parameter) ? call.interpreter.call(call[key_parameter], {&item, 1}, call.site) : item;
}

Value range(const Call& call) {
  const auto bound = [&](std::size_t i) { return integer_for("an argument of `range`", call[i]); };
  if (!call.is_given(1)) return make_range(call.heap, 0, bound(0), 1);
  return make_range(call.heap, bound(0), bound(1), call.is_given(2) ? bound(2) : 1);
}

Value length(const Call& call) {
  if (const auto length = length_of(call[0])) return *length;
  fail("{} has no length", a_type(call[0]));
}

template <Relation better>
Value extreme(const Call& call) {
  Value best = call[2];
  Value best_key;
  const auto consider = [&](Value item) {
    const Value key = key_of(call, 1, item);
    if (!is<Unbound>(best_key) && !holds(call.heap, better, key, best_key)) return;
    best = item;
    best_key = key;
  };
  if (call.rest().empty()) {
    for_each(call.heap, call[0], consider);
  } else {
    consider(call[0]);
    // NOLINTNEXTLINE(modernize-loop-convert): a call of `key` can move the arguments.
    for (std::size_t i = 0; i < call.rest().size(); ++i) consider(call.rest()[i]);
  }
  if (is<Unbound>(best)) fail("`{}` got no items", call.function_name());
  return best;
}

Value sum(const Call& call) {
  Value total = call.is_given(1) ? call[1] : std::int64_t{0};
  for_each(call.heap, call[0],
           [&](Value item) { total = binary(call.heap, BinaryOperator::add, total, item, call.site); });
  return total;
}

// `any` stops at the first true item and `all` at the first false one.
template <bool decisive>
Value quantify(const Call& call) {
  Cursor cursor(call[0]);
  for (Value item; cursor.next(call.heap, item);) {
    if (is_true(item) == decisive) return decisive;
  }
  return !decisive;
}

Value absolute(const Call& call) {
  if (const auto integer = as_integer(call[0]))
    return *integer < 0 ? checked_subtract(0, *integer) : *integer;
  return std::fabs(call.number(0));
}

Value round(const Call& call) {
  if (!call.has(1))
    return as_integer(call[0]) ? *as_integer(call[0]) : truncated(std::nearbyint(call.number(0)));
  if (call.integer(1) < 0) throw Fault{outside_subset("`round` to negative digits")};
  if (const auto integer = as_integer(call[0])) return *integer;
  constexpr std::int64_t every_digit = 400;
  return *parse_float(fmt::format("{:.{}f}", call.number(0), std::min(call.integer(1), every_digit)));
}

Value to_integer(const Call& call) {
  if (!call.is_given(0)) return std::int64_t{0};
  if (as_number(call[0]) && !call.is_given(1))
    return as_integer(call[0]) ? *as_integer(call[0]) : truncated(call.number(0));
  const std::int64_t base = call.is_given(1) ? call.integer(1) : 10;
  if (base < 2 || base > 36) call.refuse(1, "from 2 to 36");
  const auto number = is<const String*>(call[0])
                          ? parse_integer(stripped(call.text(0)), static_cast<int>(base))
                          : std::nullopt;
  if (!number) call.refuse(0, "a number or the digits of one");
  return *number;
}

Value to_float(const Call& call) {
  if (!call.is_given(0)) return 0.0;
  const auto number = is<const String*>(call[0]) ? parse_float(stripped(call.text(0))) : as_number(call[0]);
  if (!number) call.refuse(0, "a number or the digits of one");
  return *number;
}

Values items_or_none(const Call& call) {
  return call.is_given(0) ? collect(call.heap, call[0]) : Values(&call.heap);
}

Value to_dict(const Call& call) {
  Dict* dict = call.heap.make<Dict>(call.heap);
  if (call.rest().size() > 1) fail("`dict` takes at most 1 positional argument");
  if (!call.rest().empty()) dict->update(call.rest()[0]);
  dict->update(call.keywords());
  return dict;
}

Value is_instance(const Call& call) {
  const Values types =
      is<const Tuple*>(call[1]) ? collect(call.heap, call[1]) : Values({call[1]}, &call.heap);
  constexpr std::array<std::string_view, 8> known{"bool", "int",   "float", "str",
                                                  "list", "tuple", "dict",  "range"};
  const Value value = value_at(call[0], 0);  // All instances have one type.
  return std::ranges::any_of(types, [&](Value type) {
    const std::string_view name = is<const Native*>(type) ? signature_of(type)->name : "";
    if (std::ranges::find(known, name) == known.end()) call.refuse(1, "a type or a tuple of types");
    return name == type_name(value) || (name == "int" && is<bool>(value));
  });
}

Value iterate(const Call& call) {
  if (is<Iterator*>(call[0])) return call[0];
  return make_iterator(call.heap, [&heap = call.heap, cursor = Cursor(call[0])](Value& item) mutable {
    return cursor.next(heap, item);
  });
}

Value next(const Call& call) {
  if (!is<Iterator*>(call[0])) call.refuse(0, "an iterator");
  if (Value item; Cursor(call[0]).next(call.heap, item)) return item;
  if (!call.is_given(1)) fail("the iterator has no more items");
  return call[1];
}

Value enumerate(const Call& call) {
  const std::int64_t start = call.is_given(1) ? integer_for("the start of `enumerate`", call[1]) : 0;
  return make_iterator(call.heap,
                       [&heap = call.heap, cursor = Cursor(call[0]), count = start](Value& item) mutable {
                         if (!cursor.next(heap, item)) return false;
                         item = heap.pair(std::exchange(count, checked_add(count, 1)), item);
                         return true;
                       });
}

Value zipped(Heap& heap, std::span<const Value> iterables, bool is_strict) {
  std::pmr::vector<Cursor> all(iterables.begin(), iterables.end(), &heap);
  return make_iterator(heap, [&heap, is_strict, cursors = std::move(all)](Value& item) mutable {
    Values row(&heap);
    row.reserve(cursors.size());
    for (Cursor& cursor : cursors) {
      if (cursor.next(heap, item)) {
        row.push_back(item);
      } else if (!is_strict) {
        return false;
      }
    }
    if (row.empty()) return false;
    if (row.size() < cursors.size()) fail("the arguments of `zip` differ in length");
    item = heap.tuple(std::move(row));
    return true;
  });
}

Value map(const Call& call) {
  if (call.rest().empty()) fail("`map` needs something to run over");
  return make_iterator(call.heap,
                       [&interpreter = call.interpreter, &site = call.site, function = call[0],
                        rows = Cursor(zipped(call.heap, call.rest(), false))](Value& item) mutable {
                         if (!rows.next(interpreter.heap(), item)) return false;
                         item = interpreter.call(function, *items_of(item), site);
                         return true;
                       });
}

Value filter(const Call& call) {
  return make_iterator(call.heap, [&interpreter = call.interpreter, &site = call.site, function = call[0],
                                   cursor = Cursor(call[1])](Value& item) mutable {
    while (cursor.next(interpreter.heap(), item)) {
      if (is_true(is<None>(function) ? item : interpreter.call(function, {&item, 1}, site))) return true;
    }
    return false;
  });
}

Value reversed(const Call& call) {
  if (!length_of(call[0])) call.refuse(0, "a list, a tuple, a range, a str or a dict");
  const bool has_positions = items_of(call[0]) || is<const Range*>(call[0]);
  const Value sequence = has_positions ? call[0] : call.heap.tuple(collect(call.heap, call[0]));
  return make_iterator(call.heap,
                       [&heap = call.heap, sequence, left = *length_of(sequence)](Value& item) mutable {
                         if (left == 0 || left > *length_of(sequence)) return false;
                         item = item_at(heap, sequence, --left);
                         return true;
                       });
}

Value operate(const Call& call, BinaryOperator operation) {
  if (!as_number(value_at(call[0], 0))) call.refuse(0, "a number");
  return binary(call.heap, operation, call[0], call[1], call.site);
}

Value character(const Call& call) {
  const std::int64_t code = call.integer(0);
  if (code < 0 || code > 0x7F) call.refuse(0, "an ASCII code");
  return call.heap.string(std::string(1, static_cast<char>(code)));
}

Value code_of(const Call& call) {
  if (call.text(0).size() != 1) call.refuse(0, "one ASCII character");
  return static_cast<std::int64_t>(static_cast<unsigned char>(call.text(0)[0]));
}

}  // namespace

Values sorted_items(const Call& call) {
  const Values items = collect(call.heap, call[0]);
  std::pmr::vector<std::pair<Value, Value>> keyed(&call.heap);
  keyed.reserve(items.size());
  for (const Value& item : items) keyed.emplace_back(key_of(call, 1, item), item);
  const bool is_reversed = call.flag(2);
  std::ranges::stable_sort(keyed, [&](const auto& left, const auto& right) {
    const std::partial_ordering order = compare(call.heap.budget, left.first, right.first);
    if (order == std::partial_ordering::unordered) fail("nan cannot be sorted");
    return is_reversed ? std::is_gt(order) : std::is_lt(order);
  });
  Values result(items.size(), &call.heap);
  std::ranges::transform(keyed, result.begin(), &std::pair<Value, Value>::second);
  return result;
}

std::span<const Native> builtin_functions() {
  static const std::vector<Native> functions{
      {"range(start, stop=, step=)", range},
      {"len(value)", length},
      {"min(first, *others, key=, default=)", extreme<Relation::less>},
      {"max(first, *others, key=, default=)", extreme<Relation::greater>},
      {"sum(iterable, start=)", sum},
      {"any(iterable)", quantify<true>},
      {"all(iterable)", quantify<false>},
      {"sorted(iterable, *, key=, reverse=)",
       [](const Call& call) { return call.heap.list(sorted_items(call)); }},
      {"enumerate(iterable, start=)", enumerate},
      {"zip(*iterables, strict=)",
       [](const Call& call) { return zipped(call.heap, call.rest(), call.flag(0)); }},
      {"reversed(sequence)", reversed},
      {"map(function, *iterables)", map},
      {"filter(function, iterable)", filter},
      {"iter(iterable)", iterate},
      {"next(iterator, default=)", next},
      {"abs(number)", absolute},
      {"round(number, ndigits=)", round},
      {"pow(base, exp)", [](const Call& call) { return operate(call, BinaryOperator::power); }},
      {"divmod(dividend, divisor)",
       [](const Call& call) {
         return call.heap.pair(operate(call, BinaryOperator::floor_divide),
                               operate(call, BinaryOperator::modulo));
       }},
      {"bool(value=)", [](const Call& call) { return call.is_given(0) && is_true(call[0]); }},
      {"int(value=, base=)", to_integer},
      {"float(value=)", to_float},
      {"str(value=)",
       [](const Call& call) { return call.heap.string(call.is_given(0) ? str_of(call.heap, call[0]) : ""); }},
      {"repr(value)", [](const Call& call) { return call.heap.string(repr_of(call.heap, call[0])); }},
      {"format(value, specification=)",
       [](const Call& call) {
         return call.heap.string(formatted(call.heap, call[0], call.is_given(1) ? call.text(1) : ""));
       }},
      {"chr(code)", character},
      {"ord(character)", code_of},
      {"list(iterable=)", [](const Call& call) { return call.heap.list(items_or_none(call)); }},
      {"tuple(iterable=)", [](const Call& call) { return call.heap.tuple(items_or_none(call)); }},
      {"dict(*source, **entries)", to_dict},
      {"isinstance(value, type)", is_instance},
  };
  return functions;
}

void refuse_if_left_out(std::string_view name) {
  constexpr std::array<std::string_view, 24> others{
      "bin",     "bytes",   "callable", "compile", "complex", "eval",  "exec",  "exit",
      "getattr", "globals", "hasattr",  "hash",    "hex",     "id",    "input", "locals",
      "object",  "oct",     "open",     "setattr", "slice",   "super", "type",  "__import__"};
  if (name == "set" || name == "frozenset") throw Fault{outside_subset(ticked(name), "use a list or a dict")};
  if (name == "print") throw Fault{outside_subset("`print`", "`assert False, value` shows a value")};
  if (std::ranges::find(others, name) != others.end()) throw Fault{outside_subset(ticked(name))};
}

}  // namespace rehearse::detail::script
