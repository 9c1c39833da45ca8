#include "script/lockstep.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/hash.h"
#include "base/hash_index.h"
#include "base/time_limit.h"
#include "script/format.h"

namespace rehearse::detail::script {
namespace {

// Gives equal keys one part.
Partition partition_by(std::span<const std::uint64_t> keys) {
  enum class Part : std::uint32_t {};
  Partition made{.part_of = std::vector<std::uint32_t>(keys.size())};
  const auto [least, most] =
      std::ranges::minmax(keys, {}, [](std::uint64_t key) { return std::int64_t(key); });
  const bool is_dense = most - least < 32 * keys.size();
  std::vector<Part> by_key(is_dense ? most - least + 1 : 0, none<Part>);
  HashIndex<Part> by_hash;
  for (std::uint32_t i = 0; i < keys.size(); ++i) {
    Part part = id_at<Part>(made.size());
    if (!is_dense) {
      part = by_hash.find_or_add(mix(0, keys[i]), part,
                                 [&](Part other) { return keys[made.firsts[index(other)]] == keys[i]; });
    } else {
      Part& known = by_key[keys[i] - least];
      part = known = std::min(known, part);
    }
    if (index(part) == made.size()) made.firsts.push_back(i);
    made.part_of[i] = index(part);
  }
  return made;
}

// Empty if an operand could change.
std::string key_for(std::string_view name, std::span<const Value> operands) {
  std::string key(name);
  const auto add = [&](const auto& word) { key.append(reinterpret_cast<const char*>(&word), sizeof(word)); };
  for (const Value& operand : operands) {
    if (!is_scalar(operand)) return {};
    add(operand.index());
    if (const auto* string = as<const String>(operand)) {
      add(string->text.size());
      key += string->text;
    } else if (const auto* range = as<const Range>(operand)) {
      add(*range);
    } else {
      add(operand.bits());
    }
  }
  return key;
}

// Values can be held together only if they are scalars of one type, or the very same thing.
bool are_of_a_kind(Value first, Value other) {
  return first == other || (first.index() == other.index() && !varies(first) && is_scalar(first));
}

}  // namespace

Value Varying::text_at(std::size_t instance) const {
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
  std::string key = key_for(name, operands);
  if (key.empty()) return compute(operands, operation);
  if (const auto known = results_.find(key); known != results_.end()) return known->second;
  const Value result = compute(operands, operation);
  spend(0, key.size() + 64);
  return results_[std::move(key)] = result;
}

Value Lockstep::compute(std::span<const Value> operands, const Operation& operation) {
  const Partition& partition = partition_of(operands);
  spend(partition.size());
  std::vector<Value> own(operands.begin(), operands.end());
  const auto result_for = [&](std::size_t instance) {
    for (std::size_t i = 0; i < operands.size(); ++i) own[i] = value_at(operands[i], instance);
    try {
      return operation(own);
    } catch (const Fault&) {
      split_off(instance);
    }
  };
  const Value first = result_for(0);
  std::vector<std::uint64_t> bits(partition.size(), first.bits());
  for (std::size_t part = 1; part < bits.size(); ++part) {
    const Value result = result_for(partition.firsts[part]);
    bits[part] = result.bits();
    if (are_of_a_kind(first, result)) continue;
    for (std::size_t any = 0; any < bits.size(); ++any)
      bits[any] = are_of_a_kind(first, result_for(partition.firsts[any])) ? 0 : 1;
    split_by([&](std::size_t instance) { return bits[partition.part_of[instance]]; });
    UNREACHABLE();
  }
  return varying(partition, first, std::move(bits));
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
  const auto [known, is_new] = results_.try_emplace(key_for("f-string", pieces));
  ENSURE(!known->first.empty());
  if (!is_new) return known->second;
  spend(1, sizeof(Varying) + known->first.size());
  const Partition& partition = partition_of(pieces);
  Varying& made =
      values_.emplace_back(Varying{.lockstep = this, .partition = &partition, .pieces = std::move(pieces)});
  made.first = made.at(0);
  return known->second = static_cast<const Varying*>(&made);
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

Value truth_of(Value value) {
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
