#include "script/lockstep.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/hash.h"
#include "base/time_limit.h"
#include "script/format.h"

namespace rehearse::detail::script {
namespace {

// Gives equal keys one part.
Partition partition_by(std::span<const std::uint64_t> keys) {
  constexpr std::uint32_t no_part = ~0U;
  constexpr std::size_t few_parts = 64;
  Partition made{.part_of = std::vector<std::uint32_t>(keys.size())};
  made.firsts.reserve(std::min(keys.size(), few_parts));
  const auto [least, most] =
      std::ranges::minmax(keys, {}, [](std::uint64_t key) { return std::int64_t(key); });
  // Keys that lie close together have a cell each, and others are hashed.
  const bool is_dense = most - least < 8 * keys.size();
  std::vector<std::uint32_t> cells(is_dense ? most - least + 1 : std::bit_ceil(3 * keys.size()), no_part);
  for (std::uint32_t i = 0; i < keys.size(); ++i) {
    std::size_t cell = is_dense ? keys[i] - least : mix(0, keys[i]) & (cells.size() - 1);
    while (!is_dense && cells[cell] != no_part && keys[made.firsts[cells[cell]]] != keys[i])
      cell = (cell + 1) & (cells.size() - 1);
    if (cells[cell] == no_part) {
      cells[cell] = static_cast<std::uint32_t>(made.size());
      made.firsts.push_back(i);
    }
    made.part_of[i] = cells[cell];
  }
  return made;
}

void append_key(std::string& keys, std::string_view name, std::span<const Value> scalars) {
  keys += name;
  const auto add = [&](const auto& word) { keys.append(reinterpret_cast<const char*>(&word), sizeof(word)); };
  for (const Value& scalar : scalars) {
    keys += static_cast<char>(scalar.index());
    if (const auto* string = as<const String>(scalar)) {
      add(string->text.size());
      keys += string->text;
    } else if (const auto* range = as<const Range>(scalar)) {
      add(*range);
    } else {
      add(scalar.bits());
    }
  }
}

// Values can be held together only if they are scalars of one type, or the very same thing.
bool are_of_a_kind(Value first, Value other) {
  return first == other || (first.index() == other.index() && !varies(first) && is_scalar(first));
}

// Whether no script can tell it from a copy. One that holds a nan equals only itself.
bool can_be_rebuilt(const Tuple& tuple) {
  const auto may_be_nan = [](Value item) {
    return varies(item) ? is<double>(as<const Varying>(item)->first)
                        : std::isnan(item.get_if<double>().value_or(0));
  };
  return std::ranges::none_of(tuple.items, may_be_nan);
}

}  // namespace

[[gnu::noinline]] Value Varying::text_at(std::size_t instance) const {
  Heap& heap = lockstep->heap();
  Text text(&heap);
  for (const Value& piece : pieces) text += str_of(heap, value_at(piece, instance));
  return heap.string(text);
}

bool is_scalar(Value value) {
  return varies(value) || as_number(value) || is<const String*>(value) || is<const Range*>(value);
}

void require_plain(Value value) {
  if (const auto* varying = as<const Varying>(value)) throw Split{*varying->partition};
}

Lockstep::Lockstep(Heap& heap, std::size_t instances, std::uint64_t& work_left, std::uint64_t most_bytes)
    : heap_(heap),
      work_left_(work_left),
      bytes_left_(most_bytes),
      each_{.part_of = std::vector<std::uint32_t>(instances)},
      all_{.part_of = each_.part_of, .firsts = {0}} {
  std::iota(each_.part_of.begin(), each_.part_of.end(), 0);
  each_.firsts = each_.part_of;
  spend(instances);
}

void Lockstep::spend(std::uint64_t work, std::uint64_t bytes) {
  if (work > work_left_ || bytes > bytes_left_) throw TooMuchVariety{};
  work_left_ -= work;
  bytes_left_ -= bytes;
  if (work > 1000) TimeLimit::require_time_left();
}

Value Lockstep::integers(std::vector<std::uint64_t> bits) {
  ENSURE(bits.size() == size());
  const Value first = static_cast<std::int64_t>(bits[0]);
  return varying(each_, first, std::move(bits));
}

Value Lockstep::map(std::string_view name, std::span<const Value> operands, const Operation& operation) {
  if (!std::ranges::all_of(operands, is_scalar)) return compute(operands, operation);
  const MemoId memo = memo_for(name, operands);
  if (!is<Unbound>(memos_[memo].result)) return memos_[memo].result;
  const Value result = compute(operands, operation);
  return memos_[memo].result = result;
}

Lockstep::MemoId Lockstep::memo_for(std::string_view name, std::span<const Value> operands) {
  const std::size_t begin = keys_.size();
  append_key(keys_, name, operands);
  const std::string_view key = std::string_view(keys_).substr(begin);
  const MemoId id = memo_ids_.find_or_add(
      std::hash<std::string_view>{}(key), id_at<MemoId>(memos_.size()), [&](MemoId other) {
        return std::string_view(keys_).substr(memos_[other].key_begin, memos_[other].key_size) == key;
      });
  if (memos_.has(id)) {
    keys_.resize(begin);
  } else {
    memos_.add({begin, key.size()});
    spend(0, key.size() + 2 * sizeof(Memo));
  }
  return id;
}

Value Lockstep::compute(std::span<const Value> operands, const Operation& operation) {
  const Partition& partition = partition_of(operands);
  spend(partition.size());
  std::vector<Value> own(operands.begin(), operands.end());
  std::vector<Value> results(partition.size());
  for (std::size_t part = 0; part < results.size(); ++part) {
    const std::size_t instance = partition.firsts[part];
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (const auto* operand = as<const Varying>(operands[i])) own[i] = operand->at(instance);
    }
    try {
      results[part] = operation(own);
    } catch (const Fault&) {
      split_off(instance);
    }
  }
  return gather(partition, results);
}

// Makes one value of each part's. Tuples cannot change, so they are gathered item by item.
Value Lockstep::gather(const Partition& partition, std::span<const Value> values) {
  const Value first = values[0];
  if (std::ranges::all_of(values, [&](Value own) { return own == first; })) return first;
  const auto* tuple = as<const Tuple>(first);
  const auto is_alike = [&](Value own) {
    return tuple ? own == first || (is<const Tuple*>(own) && items_of(own)->size() == tuple->items.size() &&
                                    can_be_rebuilt(*tuple) && can_be_rebuilt(*as<const Tuple>(own)))
                 : are_of_a_kind(first, own);
  };
  if (tuple) spend(values.size() * tuple->items.size());
  if (!std::ranges::all_of(values, is_alike)) {
    split_by([&](std::size_t instance) { return is_alike(values[partition.part_of[instance]]) ? 0 : 1; });
    UNREACHABLE();
  }
  if (!tuple) {
    std::vector<std::uint64_t> bits(values.size());
    std::ranges::transform(values, bits.begin(), &Value::bits);
    return varying(partition, first, std::move(bits));
  }
  const Budget::Level level(heap_.budget, "the tuple");
  Values items(tuple->items.size(), &heap_);
  std::vector<Value> column(values.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    std::ranges::transform(values, column.begin(), [&](Value own) { return (*items_of(own))[i]; });
    items[i] = gather(partition, column);
  }
  return heap_.tuple(std::move(items));
}

// Joins the parts that have one value, so that later operations have less to do.
Value Lockstep::varying(const Partition& partition, Value first, std::vector<std::uint64_t> bits) {
  if (std::ranges::all_of(bits, [&](std::uint64_t own) { return own == bits[0]; })) return first;
  const Partition* coarsest = &partition;
  if (std::ranges::adjacent_find(bits, std::greater_equal{}) != bits.end()) {
    const Partition by_value = partition_by(bits);
    if (by_value.size() < bits.size()) {
      Partition joined{.part_of = std::vector<std::uint32_t>(size())};
      for (std::size_t i = 0; i < size(); ++i) joined.part_of[i] = by_value.part_of[partition.part_of[i]];
      std::vector<std::uint64_t> different;
      for (const std::uint32_t part : by_value.firsts) {
        joined.firsts.push_back(partition.firsts[part]);
        different.push_back(bits[part]);
      }
      bits = std::move(different);
      coarsest = &keep(std::move(joined));
    }
  }
  spend(0, sizeof(Varying) + bits.size() * sizeof(std::uint64_t));
  return static_cast<const Varying*>(&values_.emplace_back(Varying{this, coarsest, first, std::move(bits)}));
}

Value Lockstep::text(std::vector<Value> pieces) {
  ENSURE(std::ranges::all_of(pieces, is_scalar));
  const MemoId memo = memo_for("f-string", pieces);
  if (!is<Unbound>(memos_[memo].result)) return memos_[memo].result;
  spend(1, sizeof(Varying) + pieces.size() * sizeof(Value));
  const Partition& partition = partition_of(pieces);
  Varying& made =
      values_.emplace_back(Varying{.lockstep = this, .partition = &partition, .pieces = std::move(pieces)});
  made.first = made.at(0);
  return memos_[memo].result = static_cast<const Varying*>(&made);
}

const Partition& Lockstep::partition_of(std::span<const Value> values) {
  const Partition* coarsest = &all_;
  for (const Value& value : values) {
    if (const auto* own = as<const Varying>(value)) coarsest = &joint(*coarsest, *own->partition);
  }
  return *coarsest;
}

const Partition& Lockstep::joint(const Partition& first, const Partition& second) {
  if (&first == &second || second.size() == 1 || first.size() == size()) return first;
  if (first.size() == 1 || second.size() == size()) return second;
  const Partition*& known = joints_[{&first, &second}];
  if (known) return *known;
  spend(size());
  std::vector<std::uint64_t> keys(size());
  for (std::size_t i = 0; i < size(); ++i) keys[i] = first.part_of[i] * second.size() + second.part_of[i];
  Partition both = partition_by(keys);
  known = both.size() == first.size()    ? &first
          : both.size() == second.size() ? &second
                                         : &keep(std::move(both));
  return *known;
}

const Partition& Lockstep::keep(Partition partition) {
  if (partition.size() == size()) return each_;
  spend(size() / 4, (size() + partition.size()) * sizeof(std::uint32_t));
  return partitions_.emplace_back(std::move(partition));
}

void Lockstep::split_by(const std::function<std::uint64_t(std::size_t)>& key_of) {
  spend(size());
  std::vector<std::uint64_t> keys(size());
  for (std::size_t i = 0; i < size(); ++i) keys[i] = key_of(i);
  if (std::ranges::adjacent_find(keys, std::not_equal_to{}) != keys.end()) throw Split{partition_by(keys)};
}

void Lockstep::split_off(std::size_t instance) {
  split_by([&](std::size_t other) { return other == instance ? 1 : 0; });
  UNREACHABLE();
}

Value for_each_instance(std::string_view name, std::initializer_list<Value> operands,
                        const Lockstep::Operation& operation) {
  const auto* found = std::ranges::find_if(operands, varies);
  ENSURE(found != operands.end());
  return as<const Varying>(*found)->lockstep->map(name, {operands.begin(), operands.size()}, operation);
}

[[gnu::noinline]] Value truth_of(Value value) {
  if (!varies(value)) return is_true(value);
  if (is<bool>(as<const Varying>(value)->first)) return value;
  return for_each_instance("truth", {value}, [](std::span<const Value> own) { return is_true(own[0]); });
}

Value either(Value condition, Value if_true, Value if_false) {
  if (if_true == if_false) return if_true;
  return for_each_instance("either", {condition, if_true, if_false},
                           [](std::span<const Value> own) { return own[0].get<bool>() ? own[1] : own[2]; });
}

}  // namespace rehearse::detail::script
