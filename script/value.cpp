#include "script/value.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "script/dict.h"
#include "script/lockstep.h"
#include "script/sequences.h"

namespace rehearse::detail::script {
namespace {

// Wide enough to hold every int exactly, which a double is not.
std::optional<long double> as_exact_number(Value value) {
  if (const auto integer = as_integer(value)) return static_cast<long double>(*integer);
  return as_number(value);
}

bool is_tensor_like(Value value) { return is<Object*>(value) && !as<Object>(value)->is_handle(); }

// PyTorch compares a tensor's elements with anything but None or a str.
void require_comparable(Value left, Value right) {
  const auto is_apart = [](Value value) { return is<None>(value) || is<const String*>(value); };
  if (is_apart(left) || is_apart(right)) return;
  if (is_tensor_like(left) || is_tensor_like(right)) {
    fail(
        "a script cannot compare {} with {}, since it does not see what {} holds; `is` tells whether two "
        "are the same one, as in `any(x is y for y in ys)`",
        a_type(left), a_type(right), a_type(is_tensor_like(left) ? left : right));
  }
}

bool equal_dicts(Budget& budget, const Dict& left, const Dict& right) {
  if (left.size() != right.size()) return false;
  std::size_t position = 0;
  while (const Dict::Entry* entry = left.next(position)) {
    const auto other = right.find(entry->key);
    if (!other || !equal(budget, entry->value, *other)) return false;
  }
  return true;
}

bool equal_ranges(const Range& left, const Range& right) {
  return left.length == right.length && (left.length < 1 || left.start == right.start) &&
         (left.length < 2 || left.step == right.step);
}

// The instances part only if they get different answers.
std::partial_ordering compare_in_lockstep(Budget& budget, Value left, Value right) {
  constexpr std::array orders{std::partial_ordering::less, std::partial_ordering::equivalent,
                              std::partial_ordering::greater, std::partial_ordering::unordered};
  const Value position = for_each_instance("compare", {left, right}, [&](std::span<const Value> own) {
    return std::int64_t{std::ranges::find(orders, compare(budget, own[0], own[1])) - orders.begin()};
  });
  require_plain(position);
  return orders[position.bits()];
}

}  // namespace

Heap::Heap(const Limits& limits)
    : budget(limits), first_block_(16U << 10U), arena_(first_block_.data(), first_block_.size()) {}

const String* Heap::string(std::string_view text) {
  char* const copy = static_cast<char*>(do_allocate(text.size() + 1, 1));
  std::ranges::copy(text, copy);
  return make<String>(std::string_view(copy, text.size()), character_count(text));
}

std::string_view type_name(Value value) {
  constexpr std::array<std::string_view, Value::type_count - 2> names{
      "nothing", "None",      "bool",  "int",      "float",    "str",      "list",  "tuple",
      "dict",    "dict view", "range", "iterator", "function", "function", "method"};
  require_plain(value);
  const Object* object = as<Object>(value);
  return object ? object->type_name() : names[value.index()];
}

std::string with_article(std::string_view noun) {
  return fmt::format("{} {}", noun.find_first_of("aeiou") == 0 ? "an" : "a", noun);
}

std::string a_type(Value value) { return is<None>(value) ? "None" : with_article(type_name(value)); }

bool is_true(Value value) {
  if (const auto flag = value.get_if<bool>()) return *flag;
  if (const auto number = as_number(value)) return *number != 0;
  if (varies(value)) {
    const Value truth = truth_of(value);
    require_plain(truth);
    return truth.get<bool>();
  }
  if (const auto length = length_of(value)) return *length != 0;
  if (is_tensor_like(value)) {
    fail(
        "{0} is neither true nor false, since a script does not see what it holds; write `x is not None` to "
        "ask whether there is {0}",
        a_type(value));
  }
  return !is<None>(value);
}

std::int64_t integer_for(std::string_view purpose, Value value) {
  if (const auto integer = as_integer(value)) return *integer;
  fail("{} must be an int, not {}{}", purpose, a_type(value), is<double>(value) ? "; `//` divides ints" : "");
}

const Values* items_of(Value value) {
  if (const List* list = as<List>(value)) return &list->items;
  const auto* tuple = as<const Tuple>(value);
  return tuple ? &tuple->items : nullptr;
}

bool equal(Budget& budget, Value left, Value right) {
  budget.spend(1);
  if (varies(left) || varies(right)) {
    return is_true(for_each_instance(
        "equal", {left, right}, [&](std::span<const Value> own) { return equal(budget, own[0], own[1]); }));
  }
  if (is<Object*>(left) || is<Object*>(right)) require_comparable(left, right);
  if (const auto number = as_exact_number(left)) return number == as_exact_number(right);
  if (is<const View*>(left) || is<const View*>(right)) fail("compare a dict's view as a list: `list(...)`");
  if (left.index() != right.index()) return false;
  if (left == right) return true;
  if (is<const String*>(left)) return std::is_eq(compare(budget, left, right));
  if (const auto* range = as<const Range>(left)) return equal_ranges(*range, *as<const Range>(right));
  const Budget::Level level(budget, "the comparison");
  if (const Dict* dict = as<Dict>(left)) return equal_dicts(budget, *dict, *as<Dict>(right));
  const Values* items = items_of(left);
  return items != nullptr &&
         std::ranges::equal(*items, *items_of(right), [&](Value a, Value b) { return equal(budget, a, b); });
}

std::partial_ordering compare(Budget& budget, Value left, Value right) {
  budget.spend(1);
  if (varies(left) || varies(right)) return compare_in_lockstep(budget, left, right);
  const auto number = as_exact_number(left);
  if (const auto other = as_exact_number(right); number && other) return *number <=> *other;
  const auto* string = as<const String>(left);
  if (left.index() != right.index() || (!string && !items_of(left))) {
    fail("{} and {} have no order", a_type(left), a_type(right));
  }
  if (string) {
    budget.spend_reading(string->text.size());
    return string->text <=> as<const String>(right)->text;
  }
  const Budget::Level level(budget, "the comparison");
  const Values& these = *items_of(left);
  const Values& those = *items_of(right);
  for (std::size_t i = 0; i < std::min(these.size(), those.size()); ++i) {
    if (!equal(budget, these[i], those[i])) return compare(budget, these[i], those[i]);
  }
  return these.size() <=> those.size();
}

bool identical(Value left, Value right) {
  if (!is<None>(right)) require_plain(left);
  if (!is<None>(left)) require_plain(right);
  if (left.index() != right.index()) return false;
  // Whether two such values are one object is up to the Python at hand.
  if (is<std::int64_t>(left) || is<double>(left) || is<const String*>(left) || is<const Tuple*>(left)) {
    fail("`is` has no fixed meaning for {}; use `==`", a_type(left));
  }
  return left == right;
}

// As in PyTorch, a tensor is a key by its identity.
bool are_one_key(Budget& budget, Value left, Value right) {
  if (is<Object*>(left) || is<Object*>(right)) return left == right;
  if (!is<const Tuple*>(left) || !is<const Tuple*>(right)) return equal(budget, left, right);
  const Budget::Level level(budget, "the key");
  return std::ranges::equal(*items_of(left), *items_of(right),
                            [&](Value a, Value b) { return are_one_key(budget, a, b); });
}

std::uint64_t hash_of(Budget& budget, Value value) {
  budget.spend(1);
  require_plain(value);
  if (const auto integer = as_integer(value)) return mix(0, static_cast<std::uint64_t>(*integer));
  if (const auto number = value.get_if<double>()) {
    const bool is_whole = *number == std::trunc(*number) && *number >= -0x1p63 && *number < 0x1p63;
    return hash_of(budget,
                   is_whole ? static_cast<std::int64_t>(*number) : std::bit_cast<std::int64_t>(*number));
  }
  if (const auto* string = as<const String>(value)) {
    budget.spend_reading(string->text.size());
    return hash_bytes(string->text);
  }
  if (const auto* tuple = as<const Tuple>(value)) {
    const Budget::Level level(budget, "the key");
    std::uint64_t hash = 1;
    for (const Value& item : tuple->items) hash = mix(hash, hash_of(budget, item));
    return hash;
  }
  if (length_of(value)) fail("{} cannot be a key of a dict; a tuple can", a_type(value));
  return std::hash<Object*>()(as<Object>(value));
}

}  // namespace rehearse::detail::script
