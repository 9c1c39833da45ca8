#include <algorithm>
#include <bit>

#include "base/text.h"
#include "script/builtins.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/lockstep.h"
#include "script/sequences.h"

namespace rehearse::detail::script {
namespace {

Values& own_items(const Call& call) { return as<List>(call[0])->items; }
Dict& own_dict(const Call& call) { return *as<Dict>(call[0]); }

// For the methods that return None.
template <void (*change)(const Call&)>
Value procedure(const Call& call) {
  change(call);
  return None{};
}

Value position_of(const Call& call) {
  Cursor cursor(call[0]);
  std::int64_t position = 0;
  for (Value item; cursor.next(call.heap, item); ++position) {
    if (equal(call.heap.budget, item, call[1])) return position;
  }
  fail("{} is not in the {}", ticked(shown(call.heap, call[1])), type_name(call[0]));
}

Value count_of(const Call& call) {
  std::int64_t count = 0;
  for_each(call.heap, call[0], [&](Value item) { count += equal(call.heap.budget, item, call[1]) ? 1 : 0; });
  return count;
}

// Shifting items is far quicker than a step each, and a list that serves as a queue does much of it.
void pay_for_shift(const Call& call, std::size_t position) {
  call.heap.budget.spend((own_items(call).size() - position) / 16);
}

Value take_out(const Call& call, Value index) {
  Values& items = own_items(call);
  if (items.empty()) fail("cannot pop from an empty list");
  const std::size_t position = position_in(call[0], index);
  pay_for_shift(call, position);
  const Value item = items[position];
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(position));
  return item;
}

void append(const Call& call) { own_items(call).push_back(call[1]); }
void extend_list(const Call& call) { extend(call.heap, own_items(call), call[1]); }
void remove(const Call& call) { take_out(call, position_of(call)); }
void clear_list(const Call& call) { own_items(call).clear(); }
void sort(const Call& call) { own_items(call) = sorted_items(call); }

void reverse(const Call& call) {
  call.heap.budget.spend(own_items(call).size());
  std::ranges::reverse(own_items(call));
}

void insert(const Call& call) {
  Values& items = own_items(call);
  const std::int64_t index = integer_for("an index", call[1]);
  const auto position =
      std::clamp<std::int64_t>(index < 0 ? index + std::ssize(items) : index, 0, std::ssize(items));
  pay_for_shift(call, static_cast<std::size_t>(position));
  items.insert(items.begin() + position, call[2]);
}

template <View::Part part>
Value view(const Call& call) {
  return call.heap.make<View>(&own_dict(call), part);
}

Value get(const Call& call) {
  const Dict& dict = own_dict(call);
  const Value otherwise = call.is_given(2) ? call[2] : None{};
  if (!varies(call[1])) return dict.find(call[1]).value_or(otherwise);
  return for_each_instance("get", {call[0], call[1], otherwise},
                           [&](std::span<const Value> own) { return dict.find(own[1]).value_or(own[2]); });
}

Value set_default(const Call& call) {
  const Value value = get(call);
  own_dict(call).set(call[1], value);
  return value;
}

Value pop_key(const Call& call) {
  const Value value = call.is_given(2) ? get(call) : own_dict(call).at(call[1]);
  own_dict(call).remove(call[1]);
  return value;
}

void update(const Call& call) {
  if (call.rest().size() > 1) fail("`update` takes at most 1 positional argument");
  if (!call.rest().empty()) own_dict(call).update(call.rest()[0]);
  own_dict(call).update(call.keywords());
}

void clear_dict(const Call& call) {
  for (const Value& key : collect(call.heap, call[0])) own_dict(call).remove(key);
}

Value copy_dict(const Call& call) {
  Dict* copy = call.heap.make<Dict>(call.heap);
  copy->update(call[0]);
  return copy;
}

Value bit_length(const Call& call) {
  const auto bits = static_cast<std::uint64_t>(call.integer(0));
  return static_cast<std::int64_t>(std::bit_width(call.integer(0) < 0 ? -bits : bits));
}

std::span<const Native> list_methods() {
  static const std::vector<Native> methods{
      {"append(self, item)", procedure<append>},
      {"pop(self, index=)",
       [](const Call& call) { return take_out(call, call.is_given(1) ? call[1] : std::int64_t{-1}); }},
      {"extend(self, iterable)", procedure<extend_list>},
      {"insert(self, index, item)", procedure<insert>},
      {"remove(self, item)", procedure<remove>},
      {"clear(self)", procedure<clear_list>},
      {"reverse(self)", procedure<reverse>},
      {"sort(self, *, key=, reverse=)", procedure<sort>},
      {"copy(self)", [](const Call& call) { return call.heap.list(collect(call.heap, call[0])); }},
      // Tuples and ranges have these last two as well.
      {"index(self, item)", position_of},
      {"count(self, item)", count_of},
  };
  return methods;
}

std::span<const Native> dict_methods() {
  static const std::vector<Native> methods{
      {"get(self, key, default=)", get},
      {"keys(self)", view<View::Part::keys>},
      {"values(self)", view<View::Part::values>},
      {"items(self)", view<View::Part::items>},
      {"pop(self, key, default=)", pop_key},
      {"setdefault(self, key, default=)", set_default},
      {"update(self, *source, **entries)", procedure<update>},
      {"clear(self)", procedure<clear_dict>},
      {"copy(self)", copy_dict},
  };
  return methods;
}

}  // namespace

std::span<const Native> methods_of(Value owner) {
  if (is<List*>(owner)) return list_methods();
  if (is<Dict*>(owner)) return dict_methods();
  if (is<const String*>(owner)) return string_methods();
  if (is<const Tuple*>(owner) || is<const Range*>(owner)) return list_methods().last(2);
  static const Native integer_method("bit_length(self)", bit_length);
  return {&integer_method, is<std::int64_t>(owner) ? 1U : 0U};
}

}  // namespace rehearse::detail::script
