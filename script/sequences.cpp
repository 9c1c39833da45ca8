#include "script/sequences.h"

#include <algorithm>

#include "base/text.h"
#include "script/dict.h"
#include "script/lockstep.h"
#include "script/numbers.h"

namespace rehearse::detail::script {
namespace {

Dict* dict_behind(Value value) {
  const auto* view = as<const View>(value);
  return view ? view->dict : as<Dict>(value);
}

// The positions that a slice takes.
Range positions_of(Heap& heap, Value sequence, const Bounds& bounds) {
  if (!length_of(sequence) || dict_behind(sequence)) fail("{} cannot be sliced", a_type(sequence));
  const std::int64_t length = *length_of(sequence);
  const std::int64_t step = is<None>(bounds.step) ? 1 : integer_for("a slice's step", bounds.step);
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const std::int64_t highest = length + lowest;
  const auto bound = [&](Value value, std::int64_t otherwise) {
    if (is<None>(value)) return otherwise;
    const std::int64_t position = integer_for("a slice's bound", value);
    return std::clamp(position < 0 ? position + length : position, lowest, highest);
  };
  return *make_range(heap, bound(bounds.start, step < 0 ? highest : lowest),
                     bound(bounds.stop, step < 0 ? lowest : highest), step);
}

Values take(Heap& heap, const Values& items, const Range& positions) {
  Values taken(&heap);
  taken.reserve(static_cast<std::size_t>(positions.length));
  for (std::int64_t i = 0; i < positions.length; ++i) taken.push_back(items[positions[i]]);
  return taken;
}

Value take_characters(Heap& heap, const String* string, const Range& positions) {
  Text text(&heap);
  if (string->is_ascii()) {
    for (std::int64_t i = 0; i < positions.length; ++i) text += string->text[positions[i]];
  } else {
    for (const Value& one : take(heap, collect(heap, string), positions)) text += as<const String>(one)->text;
  }
  return heap.string(text);
}

bool range_contains(const Range& range, std::int64_t number) {
  const bool is_between = range.step > 0 ? range.start <= number && number < range.stop
                                         : range.stop < number && number <= range.start;
  return is_between && floor_modulo(number, range.step) == floor_modulo(range.start, range.step);
}

}  // namespace

bool Iterator::next(Budget& budget, Value& item) {
  if (has_ended_) return false;
  if (is_running_) fail("an iterator cannot read from itself");
  const Budget::Level level(budget, "the chain of iterators");
  is_running_ = true;
  has_ended_ = !produce(item);
  is_running_ = false;
  return !has_ended_;
}

Cursor::Cursor(Value iterable) : iterable_(iterable) {
  if (!length_of(iterable) && !is<Iterator*>(iterable)) fail("{} has no items to run over", a_type(iterable));
  if (const Dict* dict = dict_behind(iterable)) dict_version_ = dict->version();
}

bool Cursor::next(Heap& heap, Value& item) {
  heap.budget.spend(1);
  if (const auto* range = as<const Range>(iterable_)) {
    if (position_ >= static_cast<std::size_t>(range->length)) return false;
    item = (*range)[static_cast<std::int64_t>(position_++)];
    return true;
  }
  if (const Values* items = items_of(iterable_)) {
    if (position_ >= items->size()) return false;
    item = (*items)[position_++];
    return true;
  }
  if (const auto* string = as<const String>(iterable_)) {
    const std::size_t bytes = character_length(string->text.substr(position_));
    if (bytes == 0) return false;
    item = heap.string(string->text.substr(position_, bytes));
    position_ += bytes;
    return true;
  }
  if (varies(iterable_)) {
    if (position_ >= static_cast<std::size_t>(*length_of(iterable_))) return false;
    item = item_at(heap, iterable_, static_cast<std::int64_t>(position_++));
    return true;
  }
  auto* iterator = as<Iterator>(iterable_);
  return iterator ? iterator->next(heap.budget, item) : next_entry(heap, item);
}

bool Cursor::next_entry(Heap& heap, Value& item) {
  const Dict& dict = *dict_behind(iterable_);
  if (dict.version() != dict_version_) fail("the dict's keys changed during a loop over it");
  const Dict::Entry* entry = dict.next(position_);
  if (!entry) return false;
  const auto* view = as<const View>(iterable_);
  if (!view || view->part == View::Part::keys) {
    item = entry->key;
  } else {
    item = view->part == View::Part::values ? entry->value : heap.pair(entry->key, entry->value);
  }
  return true;
}

std::optional<std::int64_t> length_of(Value value) {
  if (const Values* items = items_of(value)) return std::ssize(*items);
  if (const auto* range = as<const Range>(value)) return range->length;
  if (const auto* string = as<const String>(value)) return static_cast<std::int64_t>(string->length);
  if (const Dict* dict = dict_behind(value)) return std::ssize(*dict);
  if (!varies(value) || !length_of(value_at(value, 0))) return std::nullopt;
  const Value length =
      for_each_instance("len", {value}, [](std::span<const Value> own) { return *length_of(own[0]); });
  require_plain(length);
  return length.get<std::int64_t>();
}

void require_steps_for(const Budget& budget, Value iterable) {
  if (const auto* range = as<const Range>(iterable)) budget.require(range->length, "the loop");
}

Values collect(Heap& heap, Value iterable) {
  if (const Values* items = items_of(iterable)) return {*items, &heap};
  Values items(&heap);
  require_steps_for(heap.budget, iterable);
  items.reserve(std::min<std::size_t>(length_of(iterable).value_or(0), items.max_size()));
  extend(heap, items, iterable);
  return items;
}

void extend(Heap& heap, Values& items, Value iterable) {
  if (items_of(iterable) == &items) iterable = heap.tuple(collect(heap, iterable));
  for_each(heap, iterable, [&](Value item) { items.push_back(item); });
}

const Range* make_range(Heap& heap, std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step == 0) fail("a step cannot be 0");
  if (step > 0 ? start >= stop : start <= stop) return heap.make<Range>(start, stop, step, 0);
  const std::int64_t last_offset = checked_subtract(step > 0 ? stop - 1 : stop + 1, start);
  return heap.make<Range>(start, stop, step, checked_add(floor_divide(last_offset, step), 1));
}

bool contains(Heap& heap, Value container, Value item) {
  require_plain(container);
  if (const auto* string = as<const String>(container)) {
    const auto* part = as<const String>(item);
    if (!part) fail("only a str can be in a str, not {}", a_type(item));
    return find_text(heap.budget, string->text, part->text) != std::string_view::npos;
  }
  const auto* view = as<const View>(container);
  if (view && view->part == View::Part::keys) container = view->dict;
  if (const Dict* dict = as<Dict>(container)) return dict->find(item).has_value();
  const auto* range = as<const Range>(container);
  if (range && as_integer(item)) return range_contains(*range, *as_integer(item));
  Cursor cursor(container);
  for (Value other; cursor.next(heap, other);) {
    if (equal(heap.budget, item, other)) return true;
  }
  return false;
}

std::size_t find_text(Budget& budget, std::string_view text, std::string_view part, std::size_t from) {
  for (std::size_t at = from; at + part.size() <= text.size(); ++at) {
    budget.spend(1);
    budget.spend_reading(part.size());
    if (text.substr(at).starts_with(part)) return at;
  }
  return std::string_view::npos;
}

std::size_t position_in(Value sequence, Value index) {
  const auto length = length_of(sequence);
  if (!length || dict_behind(sequence)) fail("{} cannot be indexed", a_type(sequence));
  const std::int64_t position = integer_for("an index", index);
  if (position < -*length || position >= *length) {
    fail("index {} is out of range for {} of length {}", position, a_type(sequence), *length);
  }
  return static_cast<std::size_t>(position < 0 ? position + *length : position);
}

Value item_at(Heap& heap, Value container, Value index) {
  if (const List* list = as<List>(container);
      list && is<std::int64_t>(index) && index.bits() < list->items.size())
    return list->items[index.bits()];
  if (varies(container) || varies(index)) {
    return for_each_instance("item", {container, index},
                             [&](std::span<const Value> own) { return item_at(heap, own[0], own[1]); });
  }
  if (const Dict* dict = as<Dict>(container)) return dict->at(index);
  const auto position = static_cast<std::int64_t>(position_in(container, index));
  if (const Values* items = items_of(container)) return (*items)[position];
  if (const auto* range = as<const Range>(container)) return (*range)[position];
  return take_characters(heap, as<const String>(container), {position, position + 1, 1, 1});
}

void set_item(Value container, Value index, Value item) {
  if (Dict* dict = as<Dict>(container)) return dict->set(index, item);
  List* list = as<List>(container);
  if (!list) fail("cannot assign to an item of {}", a_type(container));
  list->items[position_in(container, index)] = item;
}

Value slice_of(Heap& heap, Value sequence, const Bounds& bounds, const CallSite& site) {
  require_plain(sequence);
  if (auto* object = as<Object>(sequence)) {
    if (const auto part = object->slice(bounds, site)) return *part;
  }
  const Range positions = positions_of(heap, sequence, bounds);
  if (const List* list = as<List>(sequence)) return heap.list(take(heap, list->items, positions));
  if (const auto* tuple = as<const Tuple>(sequence)) return heap.tuple(take(heap, tuple->items, positions));
  if (const auto* string = as<const String>(sequence)) return take_characters(heap, string, positions);
  const Range& range = *as<const Range>(sequence);
  const auto at = [&](std::int64_t i) { return checked_add(range.start, checked_multiply(i, range.step)); };
  return make_range(heap, at(positions.start), at(positions.stop),
                    checked_multiply(range.step, positions.step));
}

void set_slice(Heap& heap, Value sequence, const Bounds& bounds, Value items) {
  List* list = as<List>(sequence);
  if (!list) fail("cannot assign to a slice of {}", a_type(sequence));
  const Values given = collect(heap, items);
  const Range positions = positions_of(heap, sequence, bounds);
  if (std::ssize(given) == positions.length) {
    for (std::int64_t i = 0; i < positions.length; ++i) list->items[positions[i]] = given[i];
    return;
  }
  if (positions.step != 1)
    fail("the slice takes {}, not {}", counted(positions.length, "value"), given.size());
  heap.budget.spend(list->items.size());
  const auto first = list->items.begin() + positions.start;
  list->items.insert(list->items.erase(first, first + positions.length), given.begin(), given.end());
}

}  // namespace rehearse::detail::script
